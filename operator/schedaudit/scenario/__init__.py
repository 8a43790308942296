"""These modules play a Scenario, such as a node upgrade, on the simulated cluster."""
