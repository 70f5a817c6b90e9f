"""Semantic segmentation: the task, its metrics and the masks that it reads."""
