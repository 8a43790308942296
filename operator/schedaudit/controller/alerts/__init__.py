"""These modules decide which digests and immediate alerts each receiver gets, and deliver them."""
