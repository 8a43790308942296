"""Random pods on random clusters: kube-scheduler against `explain`."""
