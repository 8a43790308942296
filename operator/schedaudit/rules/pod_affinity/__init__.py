"""These rules cover pod affinity and anti-affinity."""
