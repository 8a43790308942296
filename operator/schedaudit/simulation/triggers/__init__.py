"""Each trigger has one module here."""
