"""The settings that a training takes where its method leaves them open."""

import math
from typing import Any

import washboard as wb
from washboard_plugins.train.copying import has_trained_norms, module_of
from washboard_plugins.train.method import Method

_SMALL_INPUT = 128 * 128
_EPOCHS = 300
_MOST_STEPS = 10_000
_MOST_CPU_STEPS = {"small": 7000, "large": 1500}
"""What takes the measured models under 30 minutes on two cores, by the size of their inputs."""

_FROM_SCRATCH = {"learning_rate": 0.002, "depth": 1, "imitation": 0, "jitter": 0.08}
_USUAL = {"learning_rate": 0.0001, "depth": 1, "imitation": 0.7, "jitter": 0.08}
_BY_TASK: dict[str, dict[str, float]] = {
    # A steering model must learn to steer back, which its former self cannot teach it.
    "steering": {"learning_rate": 0.002, "imitation": 0},
    "segmentation": {"learning_rate": 0.001},
    # A few labelled boxes make a detector forget its classes, so it only imitates.
    "detection": {"learning_rate": 0.001, "imitation": 1},
}
_DETECTOR_DEPTH = {"imitating": 0.6, "from labels": 0.2}


def batch_size_for(size: wb.Size) -> int:
    return 32 if _is_small(size) else 8


def completed(
    method: Method, subject: wb.Subject, size: wb.Size, batches: float, *, scratch: bool
) -> Method:
    """The method with every option set, for inputs of this size and so many batches an epoch."""
    on_cpu = subject.network.device == "cpu"
    most = _MOST_CPU_STEPS["small" if _is_small(size) else "large"] if on_cpu else _MOST_STEPS
    method = _filled(method, steps=min(math.ceil(_EPOCHS * batches), most))
    if scratch:
        return _filled(method, **_FROM_SCRATCH)
    settings = _USUAL | _BY_TASK.get(subject.task.name, {})
    if subject.task.name == "detection" and has_trained_norms(module_of(subject)):
        imitating = _filled(method, **settings).imitates
        settings["depth"] = _DETECTOR_DEPTH["imitating" if imitating else "from labels"]
    return _filled(method, **settings)


def _filled(method: Method, **settings: Any) -> Method:
    left_open = {name for name, value in method if value is None}
    return wb.replaced(method, **{name: settings[name] for name in left_open & settings.keys()})


def _is_small(size: wb.Size) -> bool:
    return math.prod(size) <= _SMALL_INPUT
