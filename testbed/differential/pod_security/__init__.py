"""This test compares schedaudit's Pod Security decisions and messages with those of the API server."""
