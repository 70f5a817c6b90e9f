"""The settings that a training takes where its method leaves them open."""

import math
from typing import Any

import washboard as wb
from washboard_plugins.train.copying import has_trained_norms, module_of
from washboard_plugins.train.method import Method

_SMALL_INPUT = 128 * 128
_EPOCHS = 300
_MOST_STEPS = 10_000
_MOST_CPU_STEPS_SMALL, _MOST_CPU_STEPS_LARGE = 7000, 2000
"""By the size of the inputs. These keep the measured models well under 30 minutes on two cores."""

_USUAL = {"learning_rate": 0.0001, "depth": 1, "imitation": 0.7, "jitter": 0.08, "chains": 0.25}
_FROM_SCRATCH = {"learning_rate": 0.002, "imitation": 0}
_BY_TASK: dict[str, dict[str, float]] = {
    # A steering model must learn to steer back, which its former self cannot teach it.
    "steering": {"learning_rate": 0.002, "imitation": 0, "chains": 0.4},
    "segmentation": {"imitation": 0.8, "jitter": 0.2},
    # A few labelled boxes make a detector forget its classes, so it only imitates.
    "detection": {"learning_rate": 0.0005, "depth": 0.2, "imitation": 1, "jitter": 0.2},
}
# The teacher holds a model near to what it was, so more of it can learn, and faster.
_WHILE_IMITATING: dict[str, dict[str, float]] = {
    "segmentation": {"learning_rate": 0.0005},
    "detection": {"learning_rate": 0.001, "depth": 0.6},
}


def batch_size_for(size: wb.Size) -> int:
    return 32 if _is_small(size) else 8


def completed(
    method: Method, subject: wb.Subject, size: wb.Size, batches: float, *, scratch: bool
) -> Method:
    """The method with every option set, for inputs of this size and so many batches an epoch."""
    most = _MOST_STEPS
    if subject.network.device == "cpu":
        most = _MOST_CPU_STEPS_SMALL if _is_small(size) else _MOST_CPU_STEPS_LARGE
    method = _filled(method, steps=min(math.ceil(_EPOCHS * batches), most))
    if scratch:
        return _filled(method, **_USUAL | _FROM_SCRATCH)
    settings = _USUAL | _BY_TASK.get(subject.task.name, {})
    if _filled(method, **settings).imitates:
        settings |= _WHILE_IMITATING.get(subject.task.name, {})
    if not has_trained_norms(module_of(subject)):  # its later layers may be untrained
        settings["depth"] = 1
    return _filled(method, **settings)


def _filled(method: Method, **settings: Any) -> Method:
    left_open = {name for name, value in method if value is None}
    return wb.replaced(method, **{name: settings[name] for name in left_open & settings.keys()})


def _is_small(size: wb.Size) -> bool:
    return math.prod(size) <= _SMALL_INPUT
