"""A cache for tables and grids, bounded in bytes because images come in any number of sizes."""

from collections.abc import Callable
from threading import Lock
from typing import Any, TypeVar, cast

from cachetools import LRUCache, cached

Function = TypeVar("Function", bound=Callable[..., Any])


def keep(
    megabytes: int, weigh: Callable[[Any], int] = lambda array: array.nbytes
) -> Callable[[Function], Function]:
    """Remember a function's latest results. All threads share them, so nobody may write to one."""
    return cast(Any, cached(LRUCache(megabytes << 20, weigh), lock=Lock()))
