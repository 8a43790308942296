"""This test compares schedaudit's decisions on evictions with those of the Eviction API."""
