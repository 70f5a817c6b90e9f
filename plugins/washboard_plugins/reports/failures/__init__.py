"""`failures`: the worst frames of a finished run."""
