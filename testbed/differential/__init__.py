"""Differential tests give the same seeded random inputs to a real control plane and to schedaudit."""
