"""The loaded model: everything between a scene and its prediction."""
