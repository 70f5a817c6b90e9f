"""Turns command plugins into a command line."""

import inspect
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any, get_args

import typer

from washboard.api.command import Command


def application(commands: Iterable[type[Command]]) -> typer.Typer:
    app = typer.Typer(
        help="Measure how a vision model holds up under blur, noise, weather and attack.",
        epilog="A plugin's command is listed once its package is installed, with an entry point in "
        "the group `washboard`.",
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    groups: dict[str, list[type[Command]]] = {}
    for command in commands:
        groups.setdefault(command.name.partition(" ")[0], []).append(command)
    for name, members in groups.items():
        if members[0].name == name:
            app.command(name, rich_help_panel=members[0].panel)(_callback(members[0]))
            continue
        words = [member.name.partition(" ")[2] for member in members]
        group = typer.Typer(help=f"See its commands: {', '.join(words)}.", no_args_is_help=True)
        for word, member in zip(words, members, strict=True):
            group.command(word)(_callback(member))
        app.add_typer(group, name=name, rich_help_panel=members[0].panel)
    return app


def _callback(cls: type[Command]) -> Callable[..., None]:
    def callback(**typed: Any) -> None:
        given = {name: value for name, value in typed.items() if value is not None}
        command = cls.create(given).runnable()
        raise typer.Exit(command.show(command.run()) or 0)

    def shared_by(name: str) -> int:
        return sum(name in getattr(base, "model_fields", ()) for base in cls.__mro__)

    # Its own options come before those that it shares with other commands.
    names = dict.fromkeys([*cls.arguments, *sorted(cls.model_fields, key=shared_by)])
    parameters = [_parameter(cls, name) for name in names if not cls.flag(name).python_only]
    callback.__doc__ = cls.__doc__
    callback.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    callback.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return callback


def _parameter(cls: type[Command], name: str) -> inspect.Parameter:
    """Each is None unless it is typed, so that the command applies its own defaults."""
    field, flag = cls.model_fields[name], cls.flag(name)
    named = set(_types_in(field.annotation))
    kinds = [kind for kind in (str, bool, float, int, Path) if kind in named]
    kind: Any = kinds[0] if kinds else str
    default: Any = None
    if name in cls.arguments:
        mark = typer.Argument(help=field.description, metavar=flag.metavar, show_default=False)
        default = ... if field.is_required() else None
    else:
        switches_off = kind is bool and field.default is True
        shown = not field.is_required() and kind is not bool and field.default not in (None, [])
        mark = typer.Option(
            f"{flag.name}/--no-{flag.name[2:]}" if switches_off else flag.name,
            help=field.description,
            metavar=flag.metavar,
            prompt=flag.prompt,
            show_default=str(field.default) if shown else False,
        )
        default = ... if flag.prompt else None
    annotation = Annotated[(list[kind] if cls.takes_many(name) else kind) | None, mark]  # type: ignore[valid-type]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation
    )


def _types_in(annotation: Any) -> Iterator[type]:
    if isinstance(annotation, type):
        yield annotation
    for part in get_args(annotation):
        yield from _types_in(part)
