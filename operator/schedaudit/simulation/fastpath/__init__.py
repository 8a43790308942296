"""These modules show by arithmetic that a trigger is harmless, so that it need not be simulated."""
