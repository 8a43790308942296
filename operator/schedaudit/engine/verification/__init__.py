"""These modules simulate candidate fixes and turn those that pass into patches."""
