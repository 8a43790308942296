"""These modules keep an informer cache of the cluster."""
