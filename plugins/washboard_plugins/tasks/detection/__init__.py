"""Object detection: boxes, how they are matched, and what a detector must return."""
