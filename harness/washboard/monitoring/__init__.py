"""Predicting a model's score on each frame without labels."""
