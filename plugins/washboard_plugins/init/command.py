"""The `init` command."""

import shlex
import sys
from collections.abc import Callable
from functools import partial, wraps
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

import washboard as wb
from washboard import tools


def _ask_on_the_console(question: str) -> str:
    print(question, end="\n> ", flush=True)
    return sys.stdin.readline()


class Init(wb.Command):
    """Write a commented suite for a model and a dataset, asking for what they do not tell.

    In Python, `ask` takes a question and returns its answer. Without it, `set` must hold them all.
    """

    name = "init"
    panel = "Set up"

    model: Annotated[Any, wb.Flag(prompt=True)] = Field(
        description="A model's file, net.py:Net, or a name such as timm:resnet18."
    )
    dataset: Annotated[Path, wb.Flag(prompt=True)] = Field(
        description="A dataset's folder or label file."
    )
    out: Path = Field(Path("suite.yaml"), description="The suite to write.")
    set: Annotated[list[str], wb.Flag(metavar="KEY.PATH=VALUE")] = Field(
        [], description="An answer, such as model.unit=degrees."
    )
    ask: Annotated[Any, wb.Flag(python_only=True)] = Field(
        default_factory=lambda: _ask_on_the_console, description="A function that gives answers."
    )

    @classmethod
    def twin(cls) -> Callable[..., Any]:
        """A program is never made to wait at the console."""
        function = super().twin()
        return wraps(function)(partial(function, ask=None))

    def run(self) -> Path:
        from washboard_plugins.init._drafting import draft
        from washboard_plugins.init._interview import Interview

        file, data = self.out.expanduser().resolve(), self.dataset.expanduser().resolve()
        if file.exists():
            raise wb.InputError(f"{file} exists. Use another --out, or delete it.")
        if not data.exists():
            raise wb.InputError(f"{data} does not exist. Check the dataset's path.")
        interview = Interview(self.set, self.ask)
        text = draft(wb.Registry(self.plugins), interview, str(self.model), data, file)
        tools.write_file(file, text)
        return file

    def show(self, result: Path) -> None:
        tools.say(f"Wrote {result}")
        tools.say(str(wb.validate(result)))
        tools.say(f"Next: washboard run {shlex.quote(str(self.out))}")
