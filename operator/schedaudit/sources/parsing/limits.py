"""Bounds on input, far above real use, so that a runaway file is refused before it exhausts the machine."""

MIB = 1 << 20

INPUT_BYTES = 16 << 30  # After decompression. kubectl's JSON for 150,000 pods is 2 GB.
OBJECT_BYTES = 32 * MIB  # The API server accepts 3 MiB.
DEPTH = 200
ALIAS_BYTES = 32 * MIB  # What aliases may add to one object.

OBJECT_TOO_LARGE = f"an object is larger than the limit of {OBJECT_BYTES // MIB} MiB"
TOO_DEEP = f"nesting is deeper than the limit of {DEPTH} levels"
