"""A cache for work that passes over the same samples again and again."""

import threading
from collections.abc import Callable, Hashable, Iterable
from typing import Any, TypeVar

Kept = TypeVar("Kept")


class Memory:
    """Keeps what it is given until it is full. Under repeated passes, evicting would never hit."""

    def __init__(self, megabytes: int) -> None:
        self._room, self._lock = megabytes << 20, threading.Lock()
        self._kept: dict[Hashable, Any] = {}

    def get(
        self, key: Hashable, make: Callable[[], Kept], arrays: Callable[[Kept], Iterable[Any]]
    ) -> Kept:
        """`arrays` gives the parts of a value that take up room."""
        if key in self._kept:
            return self._kept[key]
        made = make()
        size = sum(getattr(part, "nbytes", 0) for part in arrays(made))
        with self._lock:
            if size <= self._room and key not in self._kept:
                self._room -= size
                self._kept[key] = made
        return made
