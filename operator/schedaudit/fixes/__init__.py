"""These modules propose candidate fixes. Verification decides which of them are offered."""
