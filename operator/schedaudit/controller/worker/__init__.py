"""These modules make up the audit process, and connect the kopf process with it."""
