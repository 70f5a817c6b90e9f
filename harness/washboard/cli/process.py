"""How the command line sets up its own process. A Python program's is left as it is."""

import atexit
import ctypes
import gc
import io
import os
import platform
import signal
import sys
import warnings
from pathlib import Path
from typing import Any, TextIO

from washboard.tools.console import say

_MALLOC_MEGABYTES = {-1: 256, -2: 64, -3: 32}  # M_TRIM_THRESHOLD, M_TOP_PAD, M_MMAP_THRESHOLD


def set_up_process() -> None:
    sys.stdout, sys.stderr = _forgiving(sys.stdout), _forgiving(sys.stderr)
    warnings.showwarning = lambda text, *_, **__: say(f"Warning: {text}", "yellow", stderr=True)
    # As under `python -m`, a suite can name `package.module:name` from the current folder.
    sys.path.append(str(Path.cwd()))
    _treat_termination_as_interrupt()
    _keep_freed_memory()
    _spare_the_libraries_from_collection()


class _Output(io.FileIO):
    """A reader that leaves early, as `head` does, must not change the exit code."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except BrokenPipeError:
            return len(data)


def _forgiving(stream: TextIO) -> TextIO:
    """The same stream, which also spells out what its encoding lacks."""
    if not isinstance(getattr(stream, "buffer", None), io.BufferedWriter | io.FileIO):
        return stream
    output = io.BufferedWriter(_Output(stream.fileno(), "w", closefd=False))
    return io.TextIOWrapper(output, stream.encoding, "backslashreplace", line_buffering=True)


def _treat_termination_as_interrupt() -> None:
    """A scheduler's stop keeps the finished work. A process that the model forks just ends."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=lambda: signal.signal(signal.SIGTERM, signal.SIG_DFL))


def _keep_freed_memory() -> None:
    """Page faults on fresh frame-sized arrays would cost a small detector a quarter of its time."""
    if platform.libc_ver()[0] == "glibc":
        for option, megabytes in _MALLOC_MEGABYTES.items():
            ctypes.CDLL(None).mallopt(option, megabytes << 20)


def _spare_the_libraries_from_collection() -> None:
    """Searching torch's objects for garbage would cost a second as they load, and one at the end."""
    gc.set_threshold(2000, 10, 1000)
    atexit.register(gc.freeze)
