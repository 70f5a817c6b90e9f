"""The commands as Python functions. The CLI only parses, calls these, and prints."""
