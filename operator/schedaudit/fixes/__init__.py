"""Candidates for fixes, and their form as patches. Verification decides which of them are offered."""
