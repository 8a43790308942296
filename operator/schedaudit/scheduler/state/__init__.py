"""These modules hold the state that the scheduler plugins read: the nodes, the bound pods and their volumes."""
