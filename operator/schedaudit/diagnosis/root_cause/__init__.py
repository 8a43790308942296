"""These modules find the root cause of a shortage, by removing each obstacle alone in the simulation."""
