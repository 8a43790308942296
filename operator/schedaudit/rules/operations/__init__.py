"""These rules cover drains, evictions, HorizontalPodAutoscalers, and pods that stay Pending or Terminating."""
