"""Washboard's built-in plugins. They use the public API and nothing else."""
