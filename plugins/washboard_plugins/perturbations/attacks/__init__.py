"""Worst-case and random changes on one scale, epsilon (Bär et al., CVPR Workshops 2022)."""
