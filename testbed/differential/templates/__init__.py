"""This test compares the pods that schedaudit predicts for random workloads with those that are really created."""
