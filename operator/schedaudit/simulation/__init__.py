"""This package simulates the controllers and the scheduler under each trigger."""
