"""The application, and the options that its commands share."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console

app = typer.Typer(
    help="Measure how a vision model holds up under blur, noise, weather and attack.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

SuiteArgument = Annotated[str, typer.Argument(help="A suite's path, or a bundled name.")]
RunArgument = Annotated[Path, typer.Argument(help="A run's folder.")]
Out = Annotated[Path | None, typer.Option(help="The output folder. By default, under reports/.")]
Plugins = Annotated[
    list[Path] | None, typer.Option("--plugin", help="A Python file that offers plugins.")
]
Baseline = Annotated[
    str | None, typer.Option(help="A run, a baseline file, or a published baseline's name.")
]
Gated = Annotated[bool, typer.Option(help="Apply the gates, and the suite's baseline.")]
AllowInconclusive = Annotated[
    bool, typer.Option("--allow-inconclusive", help="Let an inconclusive gate pass.")
]


def _suite_options(
    set: Annotated[
        list[str] | None, typer.Option(metavar="KEY.PATH=VALUE", help="Change a key of the suite.")
    ] = None,
    limit: Annotated[
        int | None, typer.Option(help="Take this many samples, spread evenly.")
    ] = None,
    workers: Annotated[int | None, typer.Option(help="Threads. By default, one a core.")] = None,
    batch_size: Annotated[int | None, typer.Option(help="Images in one call of the model.")] = None,
    device: Annotated[str, typer.Option(help="auto, cpu, cuda, cuda:1, mps...")] = "auto",
    plugins: Plugins = None,
) -> None: ...


def with_suite_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options of `SuiteOptions`, which it takes as `**options`."""
    own = [p for p in inspect.signature(command).parameters.values() if p.name != "options"]
    shared = inspect.signature(_suite_options).parameters.values()

    @functools.wraps(command)
    def call(**arguments: Any) -> None:
        command(**{name: value for name, value in arguments.items() if value is not None})

    call.__signature__ = inspect.Signature([*own, *shared])  # type: ignore[attr-defined]
    call.__annotations__ = command.__annotations__ | _suite_options.__annotations__
    return call


def say(text: str) -> None:
    Console(markup=False, highlight=False, emoji=False, soft_wrap=True).print(_printable(text))


def complain(text: str, style: str = "red") -> None:
    console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
    console.print(_printable(text), style=style)


def _printable(text: str) -> str:
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def conclude(results: Any) -> None:
    """Print a run's summary, and exit with its verdict."""
    from washboard.reports.console import show_results

    show_results(Console(), results)
    raise typer.Exit(results.exit_code)
