"""These modules play a scenario many times, and turn its harm into findings, fixes and a result."""
