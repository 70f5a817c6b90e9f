"""What plugins are written against. `washboard` re-exports it."""
