"""These modules run the simulation and the rules on a snapshot, and build the findings."""
