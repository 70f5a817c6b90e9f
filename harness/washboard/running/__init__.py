"""Evaluates a plan: perturbs in memory, batches the model, and writes records."""
