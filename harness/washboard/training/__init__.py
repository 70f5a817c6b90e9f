"""Hardens a torch model: one loop, which a method plugin tells what to show."""
