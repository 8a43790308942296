"""From shortages and hazards to findings: the graph, the rules, the culprits and the fixes."""
