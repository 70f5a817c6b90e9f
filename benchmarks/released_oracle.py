"""Runs the imagenet-c package for `released.py`, in the old Python that the package needs.

It reads a pickled list of (image, name, severity, seed) and writes one image for each.
"""

import pickle
import sys
from pathlib import Path

import imagenet_c
import numpy as np

# The package's wheel lacks its frost photographs, so they are read from the folder given.
imagenet_c.corruptions.resource_filename = lambda _, name: str(Path(sys.argv[1]) / name)

for pixels, name, severity, seed in pickle.load(sys.stdin.buffer):
    np.random.seed(seed)
    image = np.frombuffer(pixels, np.uint8).reshape(224, 224, 3)
    sys.stdout.buffer.write(imagenet_c.corrupt(image, severity, name).tobytes())
