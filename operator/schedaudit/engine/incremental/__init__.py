"""These modules update an audit after a change without repeating all of it."""
