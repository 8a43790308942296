"""These rules cover resource requests and preemption."""
