"""Any Python function as a model."""

from functools import partial
from typing import Any, Self

from pydantic import Field, model_validator

import washboard as wb
from washboard_plugins.models._files import UNSTATED, code_of, takes_a_batch


class PythonCallable(wb.Model):
    """Any function of a float32 NumPy batch or, with `input`, of whole frames."""

    name = "callable"
    init_questions = {"height": False, "width": False} | UNSTATED
    describes_itself = False

    function: wb.Code | None = Field(None, description="file.py:name or package.module:name.")
    factory: wb.Code | None = Field(None, description="Or, what returns that function.")
    args: wb.Arguments = Field({}, description="Keyword arguments for either.")
    files: tuple[wb.ExistingPath, ...] = Field(
        (), description="The weights that it reads, so that `--reuse` notices a change in them."
    )
    thread_safe: bool = Field(False, description="Whether workers may call it at the same time.")

    @classmethod
    def recognise(cls, source: str) -> dict[str, Any] | None:
        code = code_of(source)
        return {"function": code} if code and takes_a_batch(code) else None

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.function is None) == (self.factory is None):
            raise ValueError("give either `function` or `factory`")
        return self

    def load(self, task: str, device: str) -> wb.Network:
        if self.function:
            function = partial(self.function.load(), **self.args)
            return wb.Network(function, thread_safe=self.thread_safe)
        assert self.factory is not None
        factory = self.factory.load()
        first = factory(**self.args)
        fresh = partial(another_instance, factory, self.args, first)
        return wb.Network(first, thread_safe=self.thread_safe, fresh=fresh)


def another_instance(factory: Any, args: dict[str, Any], first: Any) -> Any:
    """Call a factory again, for a `stateful` model's next clip."""
    instance = factory(**args)
    # Each look-up of a method gives a new object, so what counts is the object that it is bound to.
    if getattr(instance, "__self__", instance) is getattr(first, "__self__", first):
        raise wb.InputError(
            "the `factory` returns the same object each time, so clips would share the state of "
            "this `stateful` model. Make it build a new one on every call."
        )
    return instance
