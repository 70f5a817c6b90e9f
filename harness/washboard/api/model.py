"""Model loaders, and the networks that they load."""

import copy
import pickle
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from washboard.api.code import Code
from washboard.api.plugin import Plugin
from washboard.api.preprocess import Preprocessing
from washboard.api.task import Task
from washboard.api.view import View
from washboard.arrays import Array, Image

Processor = Callable[[Image], tuple[Array, View, Mapping[str, Array]]]


@dataclass(eq=False)
class Network:
    """A loaded model: `function` takes a batch as a NumPy array, and any `inputs` by name."""

    function: Callable[..., Any]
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
    cpu_batch: int = field(default=32, kw_only=True)
    """The most inputs in a batch on a CPU, unless the user asks for more."""
    thread_safe: bool = False
    device: str = "cpu"
    precision: str = "float32"
    findings: list[str] = field(default_factory=list, kw_only=True)
    """Warnings for the report, about a model that looks wrongly loaded."""
    fresh: Callable[[], Any] | None = field(default=None, kw_only=True)
    """Makes another `function` that has seen no frame yet. `stateful: true` needs it."""
    processor: Processor | None = field(default=None, kw_only=True)
    """The library's own preprocessing of one frame, which then replaces all keys but `crop`.

    It returns the CHW input, where the frame lies in that input, and any further arguments for
    `function`, each without a batch axis. An attack's change passes through that view and the
    colour keys of `preprocessing`, once they are seen to give the same input for the frame.
    """

    differentiable: ClassVar[bool] = False

    def __post_init__(self) -> None:
        self._lock = nullcontext() if self.thread_safe else threading.RLock()

    @property
    def most_workers(self) -> int | None:
        """How many threads may work with it, where its device sets a limit."""
        return 1 if self.device.startswith("mps") else None

    @contextmanager
    def ready(self) -> Iterator[None]:
        """Make the model ready to be called, and leave the process's settings alone."""
        yield

    @contextmanager
    def running(self) -> Iterator[None]:
        """Make it ready for a run on several workers. Whatever this changes, it puts back."""
        with self.ready():
            yield

    def tune(self, batch: Array, /, **inputs: Array) -> None:
        """Get ready to run fast on input like this, until `running` ends."""

    @contextmanager
    def borrow(self) -> Iterator[Callable[..., Any]]:
        """The function, for this thread to call. Its output is valid until the block ends."""
        with self._lock:
            yield self.function

    def restarted(self) -> Self:
        """Return this network with a fresh instance as its function."""
        assert self.fresh is not None
        with self._lock:
            return self._around(self.fresh())

    def forked(self) -> Self:
        """Return a copy in the same state, whose calls leave this network as it is."""
        import cloudpickle  # unlike deepcopy, it copies what a closure holds

        return self._around(pickle.loads(cloudpickle.dumps(self.function)))

    def _around(self, function: Any) -> Self:
        network = copy.copy(self)
        network.function = function
        return network


class Model(Plugin, Preprocessing):
    """A way to load a model. Import heavy libraries inside `load`, so that listing stays quick."""

    kind = "model"
    tasks: ClassVar[tuple[str, ...]] = ()
    """The tasks that it serves; empty for any."""
    describes_itself: ClassVar[bool] = True
    """Whether `load` may give preprocessing or facts, which a model object then inherits."""

    precision: Literal["float32", "float16", "bfloat16"] = Field(
        "float32", description="For torch models. A lower one is faster, and moves the scores."
    )
    output: int | str | None = Field(None, description="The key or index of the output to use.")
    postprocess: Code | None = Field(None, description="A function applied to that output.")
    input: Literal["array", "pil", "uint8"] = Field(
        "array", description="With pil or uint8, a function gets a list of whole RGB frames."
    )
    inputs: dict[str, str] = Field(
        {}, description="Further arguments, each with the dataset's column that fills it."
    )
    history: PositiveInt | None = Field(
        None, description="It takes this many frames at once, as (N, T, C, H, W), oldest first."
    )
    stateful: bool = Field(
        False, description="It remembers earlier frames, so each clip gets a fresh instance."
    )
    retries: NonNegativeInt = Field(0, description="How often a call that fails is tried again.")

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        unused = self.model_fields_set & set(Preprocessing.model_fields) - {"color"}
        if self.input in ("pil", "uint8") and unused:
            raise ValueError(
                f"with `input: {self.input}` the function does its own preprocessing, "
                f"so remove {', '.join(sorted(unused))}"
            )
        if self.stateful and self.retries:
            raise ValueError(
                "a call that failed may have changed a `stateful` model, so remove `retries`"
            )
        return self

    @classmethod
    def recognise(cls, source: str) -> dict[str, Any] | None:
        """For `washboard init`: the options that load a path or name, if this loader can.

        By default it takes `NAME:ID`, such as `timm:resnet18`, if it has the option `id`.
        """
        name, _, identifier = source.partition(":")
        return {"id": identifier} if name == cls.name and "id" in cls.model_fields else None

    def suited_to(self, task: Task) -> Self:
        """Return this loader with any of its defaults that follow the task's options."""
        return self

    def load(self, task: str, device: str) -> Network:
        """Load the model for the task of that name. `device` is `auto`, `cpu`, `cuda:0`..."""
        raise NotImplementedError(f"{type(self).__name__} must define load()")

    @classmethod
    def takes(cls, model: object) -> bool:
        """Return whether `adopt` knows this object, which a program has given as its model."""
        return False

    def adopt(self, model: Any, task: str, device: str) -> Network:
        """Do as `load` does, for an object that the loader `takes`."""
        raise NotImplementedError(f"{type(self).__name__} must define adopt()")
