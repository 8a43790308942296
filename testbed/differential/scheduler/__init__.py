"""This test compares `explain` with kube-scheduler, for random pods on random clusters."""
