"""This test applies each trigger to random, nearly full clusters, and compares the result with `audit`."""
