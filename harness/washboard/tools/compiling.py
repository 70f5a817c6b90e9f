"""Compiles the few loops that OpenCV and NumPy cannot run quickly."""

import threading
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from washboard.arrays import Array

_SECONDS_TO_START_NUMBA = 0.5


def compiled(function: Callable[..., Any], *, inline: bool = False) -> Any:
    """Return the function as Numba compiles it, at its first call. This imports Numba.

    The machine code is kept on disk. It checks no index, and releases the interpreter as it runs.
    With `inline`, other compiled functions hold a copy of it, and so save the cost of a call.
    """
    import numba

    options: dict[str, Any] = {"nogil": True, "error_model": "numpy", "forceinline": inline}
    try:
        return numba.njit(function, cache=True, **options)
    except RuntimeError:  # no folder can be written to, as in a read-only container
        return numba.njit(function, **options)


class Quickened:
    """Calls `plain` until it has taken as long as Numba needs to start, and `quick` from then on.

    So a small run never waits for the compiler. The two must return the very same array.
    """

    def __init__(self, plain: Callable[..., Array], quick: Callable[..., Array]) -> None:
        self.plain, self.quick = plain, quick
        self._seconds, self._tried, self._is_quick = 0.0, threading.Lock(), False

    def __call__(self, *arguments: Any) -> Array:
        if self._is_quick:
            return self.quick(*arguments)
        start = time.thread_time()
        result = self.plain(*arguments)
        self._seconds += time.thread_time() - start
        # One thread compiles while the others work on. It never gives the lock back.
        if self._seconds >= _SECONDS_TO_START_NUMBA and self._tried.acquire(blocking=False):
            # A library may round in its own way on some processor, and then it stays in use.
            self._is_quick = np.array_equal(self.quick(*arguments), result)
        return result
