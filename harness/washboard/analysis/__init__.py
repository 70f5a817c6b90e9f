"""What a model is weak to, from where on, and why."""
