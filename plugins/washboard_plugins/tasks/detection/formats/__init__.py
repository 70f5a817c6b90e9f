"""The formats in which boxes are labelled."""
