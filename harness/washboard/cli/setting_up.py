"""The commands that help to write a suite."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

import washboard as wb
from washboard.cli.app import Plugins, app, say

PANEL = "Set up"


@app.command(rich_help_panel=PANEL)
def init(
    model: Annotated[
        str,
        typer.Option(
            prompt=True, help="A model's file, net.py:Net, or a name such as timm:resnet18."
        ),
    ],
    dataset: Annotated[Path, typer.Option(prompt=True, help="A dataset's folder or label file.")],
    out: Annotated[Path, typer.Option(help="The suite to write.")] = Path("suite.yaml"),
    set: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY.PATH=VALUE", help="An answer, such as model.unit=degrees."),
    ] = None,
    plugins: Plugins = None,
) -> None:
    """Write a commented suite for a model and a dataset, asking for what they do not tell."""

    def ask(question: str) -> str:
        print(question, end="\n> ", flush=True)
        return sys.stdin.readline()

    file = wb.init(model, dataset, out=out, set=set or (), plugins=plugins or (), ask=ask)
    say(f"Wrote {file}")
    say(str(wb.validate(file)))
    say(f"Next: washboard run {shlex.quote(str(out))}")
