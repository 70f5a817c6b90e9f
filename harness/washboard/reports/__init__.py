"""Reports: pure functions of a run's results and pictures."""
