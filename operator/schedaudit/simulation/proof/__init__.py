"""These modules decide whether a shortage is certain."""
