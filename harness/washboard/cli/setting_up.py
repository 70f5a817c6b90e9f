"""The commands that help to write a suite."""

from itertools import groupby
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
    )
