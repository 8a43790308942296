"""These rules cover pods that the API server refuses to create."""
