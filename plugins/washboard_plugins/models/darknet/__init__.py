"""Darknet's YOLO networks in torch."""
