"""Random workloads: the pods that the controllers and the API server make of them, against those that the core does."""
