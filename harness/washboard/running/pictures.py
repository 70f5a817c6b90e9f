"""The sample pictures that a run keeps for its report."""
