"""An exact model of kube-scheduler: filters, scores, preemption, and the placement they work on."""
