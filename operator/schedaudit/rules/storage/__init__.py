"""These rules cover volumes."""
