"""Steering angles: the task, its metrics and the driving logs that it reads."""
