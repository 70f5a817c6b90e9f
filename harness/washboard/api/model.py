"""Model loaders, and the networks that they load."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

from pydantic import Field

from washboard.api.code import Code
from washboard.api.plugin import Plugin
from washboard.api.preprocess import Preprocessing
from washboard.arrays import Array


@dataclass(eq=False)
class Network:
    """A loaded model: `function` takes a batch as a NumPy array."""

    function: Callable[[Any], Any]
    preprocessing: dict[str, Any] = field(default_factory=dict)
    """Preprocessing keys that the model knows for itself. The suite's own win."""
    facts: dict[str, Any] = field(default_factory=dict)
    """Values for the task's model keys, such as `classes`. The suite's own win."""
    identity: Any = None
    """What to fingerprint beyond the loader's options, such as downloaded weights."""
    self_contained: bool = field(default=False, kw_only=True)
    """Whether its options and `identity` decide its answers, so that records may be reused.

    It is not if it runs the user's code, which can read anything.
    """
    fixed_batch: int | None = None
    """The only batch size that it takes. Shorter batches are padded."""
    thread_safe: bool = False
    device: str = "cpu"
    precision: str = "float32"
    findings: list[str] = field(default_factory=list, kw_only=True)
    """Warnings for the report, about a model that looks wrongly loaded."""

    differentiable: ClassVar[bool] = False

    def __post_init__(self) -> None:
        self._lock = nullcontext() if self.thread_safe else threading.RLock()

    @contextmanager
    def running(self) -> Iterator[None]:
        """Wraps a whole run. Whatever it changes in the user's model, it puts back."""
        yield

    def tune(self, batch: Array) -> None:
        """Get ready to run fast on input like this, until `running` ends."""

    @contextmanager
    def borrow(self) -> Iterator[Callable[[Array], Any]]:
        """The function, for this thread to call. Its output is valid until the block ends."""
        with self._lock:
            yield self.function


class Model(Plugin, Preprocessing):
    """A way to load a model. Import heavy libraries inside `load`, so that listing stays quick."""

    kind = "model"
    tasks: ClassVar[tuple[str, ...]] = ()
    """The tasks that it serves; empty for any."""
    settles: ClassVar[tuple[str, ...]] = ()
    """The task's keys that its files give, so that `washboard init` does not ask for them."""
    describes_itself: ClassVar[bool] = True
    """Whether `load` may give preprocessing or facts, which a model object then inherits."""

    precision: Literal["float32", "float16", "bfloat16"] = Field(
        "float32", description="For torch models. A lower one is faster, and moves the scores."
    )
    output: int | str | None = Field(None, description="The key or index of the output to use.")
    postprocess: Code | None = Field(None, description="A function applied to that output.")

    @classmethod
    def recognise(cls, source: str) -> dict[str, Any] | None:
        """For `washboard init`: the options that load a path or name, if this loader can.

        By default it takes `NAME:ID`, such as `timm:resnet18`, if it has the option `id`.
        """
        name, _, identifier = source.partition(":")
        return {"id": identifier} if name == cls.name and "id" in cls.model_fields else None

    def load(self, task: str, device: str) -> Network:
        """Load the model for the task of that name. `device` is `auto`, `cpu`, `cuda:0`..."""
        raise NotImplementedError(f"{type(self).__name__} must define load()")
