"""Seeded random inputs, offered to the real control plane and to schedaudit. `python -m testbed.differential -h`."""
