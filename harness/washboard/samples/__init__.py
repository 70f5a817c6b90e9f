"""A dataset's samples: reading them, decoding one, hashing it, and telling clips apart."""
