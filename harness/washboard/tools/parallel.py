"""Work on every core, with a progress bar.

Workers are threads. The heavy calls release the interpreter, the model is loaded once and need
not be pickled, and no process can be left behind.
"""

import queue
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, TypeVar

import cv2
import threadpoolctl
from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    TextColumn,
    TimeRemainingColumn,
)

Item = TypeVar("Item")
Result = TypeVar("Result")
_DONE = object()
_GRACE_SECONDS = 5


class _OneThreadEach:
    """Stops OpenCV's and BLAS's own pools from fighting the workers.

    Their thread counts belong to the whole process, so the last user to leave puts them back.
    """

    def __init__(self) -> None:
        self._lock, self._users, self._undo = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._undo.callback(cv2.setNumThreads, cv2.getNumThreads())
                cv2.setNumThreads(1)
                self._undo.enter_context(threadpoolctl.threadpool_limits(1, user_api="blas"))
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._undo.close()


one_thread_each = _OneThreadEach()


def in_parallel(
    work: Callable[[Item], Iterable[Result]], items: Iterable[Item], workers: int
) -> Generator[Result, None, None]:
    """Yield what `work` yields for each item, as it comes.

    After a failure the other workers stop, what they had finished is still yielded, and then the
    first error is raised. Close the iterator to stop early.
    """
    pending, results = iter(items), queue.Queue[Any](4 * workers)
    lock, stop, errors = threading.Lock(), threading.Event(), list[BaseException]()

    def drain() -> None:
        try:
            while not stop.is_set():
                with lock:
                    item: Any = next(pending, _DONE)
                if item is _DONE:
                    return
                for result in work(item):
                    results.put(result)
                    if stop.is_set():
                        return
        except BaseException as error:
            errors.append(error)
            stop.set()
        finally:
            results.put(_DONE)

    for _ in range(workers):
        threading.Thread(target=drain, daemon=True).start()
    alive = workers
    try:
        while alive:
            result = results.get()
            if result is _DONE:
                alive -= 1
            else:
                yield result
    finally:
        stop.set()
        try:
            while alive:
                alive -= results.get(timeout=_GRACE_SECONDS) is _DONE
        except queue.Empty:
            pass  # a model that hangs must not hang Ctrl-C too
    if errors:
        raise errors[0]


@contextmanager
def progress_bar(
    title: str, total: int, *, done: int = 0, show: bool = True
) -> Iterator[Callable[[int], None]]:
    """Gives a function that advances the bar. A log that is no terminal gets a line each minute."""
    console = Console(stderr=True)
    remaining = TimeRemainingColumn()
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn())
    live = show and (console.is_terminal or console.is_jupyter)
    bar = Progress(
        *columns,
        remaining,
        TextColumn("left"),
        console=console,
        transient=True,
        speed_estimate_period=600,
        disable=not live,
    )
    bar.add_task(title, total=total, completed=done)
    (task,) = bar.tasks
    bar.advance(task.id, 0)  # so that the first finished batch already gives a speed
    next_line = 10.0

    def advance(count: int) -> None:
        nonlocal next_line
        bar.advance(task.id, count)
        if show and not live and (task.elapsed or 0) > next_line:
            next_line += 60
            line = f"{title}: {task.percentage:.0f}%, {remaining.render(task)} left"
            console.print(line, markup=False, highlight=False)

    if live:
        bar.start()
    try:
        yield advance
    finally:
        if live:
            bar.stop()
