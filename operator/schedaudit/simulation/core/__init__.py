"""These modules hold the simulated cluster and advance it one step at a time."""
