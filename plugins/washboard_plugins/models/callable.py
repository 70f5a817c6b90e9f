"""Any Python function as a model."""

from functools import partial
from typing import Any, Self

from pydantic import Field, model_validator

import washboard as wb
from washboard_plugins.models._files import UNSTATED, code_of, takes_a_batch


class PythonCallable(wb.Model):
    """Any function of a float32 NumPy batch."""

    name = "callable"
    asks = {"height": False, "width": False} | UNSTATED
    describes_itself = False

    function: wb.Code | None = Field(None, description="file.py:name or package.module:name.")
    factory: wb.Code | None = Field(None, description="Or, what returns that function.")
    args: wb.Arguments = Field({}, description="Keyword arguments for either.")
    files: tuple[wb.ExistingPath, ...] = Field(
        (), description="The weights that it reads, so that a change in them starts a new run."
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
        if self.factory:
            function = self.factory.load()(**self.args)
        else:
            assert self.function is not None
            function = partial(self.function.load(), **self.args)
        return wb.Network(function, thread_safe=self.thread_safe)
