"""The names of the array types."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Image: TypeAlias = NDArray[Any]
"""HxWx3 uint8 RGB."""
Size: TypeAlias = tuple[int, int]
"""Height, then width."""
Rng: TypeAlias = np.random.Generator
