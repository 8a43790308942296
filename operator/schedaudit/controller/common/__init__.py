"""The parts of the operator share these modules."""
