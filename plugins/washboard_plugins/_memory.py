"""A cache for work that passes over the same samples again and again."""

import threading
from collections.abc import Callable, Hashable, Iterable
from typing import Any, TypeVar

Kept = TypeVar("Kept")


class Memory:
    """Keeps values until it is full. It evicts none, since each would go just before its next use."""

    def __init__(self, megabytes: int) -> None:
        self._free_bytes, self._lock = megabytes << 20, threading.Lock()
        self._kept: dict[Hashable, Any] = {}

    def get(
        self, key: Hashable, make: Callable[[], Kept], arrays: Callable[[Kept], Iterable[Any]]
    ) -> Kept:
        """Return the kept value, or else make it. `arrays` gives those parts of it that take memory."""
        if key in self._kept:
            return self._kept[key]
        made = make()
        size = sum(getattr(part, "nbytes", 0) for part in arrays(made))
        with self._lock:
            if size <= self._free_bytes and key not in self._kept:
                self._free_bytes -= size
                self._kept[key] = made
        return made
