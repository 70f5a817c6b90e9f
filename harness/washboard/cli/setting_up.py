"""The commands that help to write a suite."""

import json
import shlex
import sys
from itertools import groupby
from pathlib import Path
from typing import Annotated, Any

import typer

import washboard as wb
from washboard.cli.app import Plugins, SuiteArgument, app, say, with_suite_options

PANEL = "Set up"


@app.command("list", rich_help_panel=PANEL)
def list_plugins(
    only: Annotated[
        str | None, typer.Argument(help="A kind, such as perturbations, or a plugin's name.")
    ] = None,
    plugins: Plugins = None,
) -> None:
    """List the plugins and bundled suites. A name shows that plugin's options."""
    from washboard.commands.catalogue import details

    entries = wb.list_plugins(only, plugins=plugins or ())
    width = max(len(entry.name) for entry in entries)
    lines = []
    for kind, members in groupby(entries, lambda entry: entry.kind):
        lines.append(f"{kind}:")
        for entry in members:
            lines.append(f"  {entry.name:{width}}  {entry.summary}")
            if entry.name == only and entry.plugin:
                lines += [f"    {key}: {text}" for key, text in details(entry.plugin).items()]
    say("\n".join(lines))


@app.command(rich_help_panel=PANEL)
@with_suite_options
def validate(suite: SuiteArgument, **options: Any) -> None:
    """Check a suite, its labels and its images, without loading the model."""
    valid = wb.validate(suite, **options)
    say(
        f"{valid.name} is valid: {valid.task}, {valid.samples:,} samples, "
        f"{len(valid.conditions):,} conditions, scored by {', '.join(valid.metrics)}."
        + ("" if valid.labelled else " Its dataset has no labels.")
    )


@app.command(rich_help_panel=PANEL)
def schema(plugins: Plugins = None) -> None:
    """Print the JSON Schema of a suite, for editors."""
    print(json.dumps(wb.schema(plugins=plugins or ()), indent=1))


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
    validate(suite=str(file))
    say(f"Next: washboard run {shlex.quote(str(out))}")
