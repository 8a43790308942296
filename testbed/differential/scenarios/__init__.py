"""This test plays random scenarios on a real control plane, and compares what happens with `simulate`."""
