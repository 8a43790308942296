"""This package compares the allocation of ResourceClaims with the real scheduler's."""
