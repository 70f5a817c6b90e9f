"""Commands: one declaration gives the command line, the Python function and the reference."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar, Protocol, Self, get_origin

from pydantic import Field, ValidationError

from washboard.api.options import Options
from washboard.api.plugin import Plugin
from washboard.errors import InputError


@dataclass(frozen=True)
class Flag:
    """How a command's option is typed, where its field's name and type do not say enough.

    Attach it to the field's type: `layers: Annotated[list[str], wb.Flag("--layer")]`.
    """

    name: str = ""
    metavar: str | None = None
    prompt: bool = False
    """Whether to ask for the value if it is not given."""
    python_only: bool = False


class Runnable(Protocol):
    """Work that gives a result, and can show it."""

    def run(self) -> Any: ...

    def show(self, result: Any) -> int | None: ...


class Command(Plugin):
    """`washboard NAME` on the command line, and `washboard.NAME(...)` in Python.

    Its fields are its options. A name of two words, such as `monitor fit`, is a subcommand, and
    has an underscore in Python.
    """

    kind = "command"
    arguments: ClassVar[tuple[str, ...]] = ()
    """The fields that are given by position. The last may be a list, which takes all the rest."""
    panel: ClassVar[str] = "Other commands"
    """The heading that `--help` lists it under."""
    suite_keys: ClassVar[type[Options] | None] = None
    """With these, a suite can have a section of the command's name, in `Suite.sections`.

    That section can also set the command's own options. For a kind of plugin, `type` chooses one.
    """

    plugins: Annotated[list[Any], Flag("--plugin", "FILE")] = Field(
        [], description="A Python file that offers plugins."
    )

    def run(self) -> Any:
        """Do the work and return the result, which is what the Python function gives."""
        raise NotImplementedError(f"{type(self).__name__} must define run()")

    def show(self, result: Any) -> int | None:
        """Print the result for the command line. Return the exit code, if that is not 0."""
        return None

    def runnable(self) -> Runnable:
        """What these options ask for: the command itself, or something else such as one shard."""
        return self

    @classmethod
    def check_suite(cls, suite: Any) -> None:
        """Raise `InputError` if its section does not fit the suite, whichever command reads it."""

    @classmethod
    def section_options(cls) -> list[str]:
        """The options that its section in a suite can set."""
        return []

    @classmethod
    def flag(cls, field: str) -> Flag:
        """How that field is typed on the command line."""
        marks = [mark for mark in cls.model_fields[field].metadata if isinstance(mark, Flag)]
        given = marks[0] if marks else Flag()
        name = given.name or f"--{field.replace('_', '-')}"
        return Flag(name, given.metavar, given.prompt, given.python_only)

    @classmethod
    def takes_many(cls, field: str) -> bool:
        return get_origin(cls.model_fields[field].annotation) is list

    @classmethod
    def create(cls, options: Mapping[str, Any]) -> Self:
        """The command with these options. A wrong one is an input error that names its flag."""
        keys = {
            name: _as_many(value) if cls.takes_many(name) else value
            for name, value in options.items()
        }
        try:
            return cls.model_validate(keys)
        except ValidationError as error:
            problem = error.errors()[0]
            cause = problem["msg"].removeprefix("Value error, ").rstrip(".")
            if not problem["loc"]:
                raise InputError(f"{cause}.") from error
            flag = cls.flag(str(problem["loc"][0])).name
            if problem["type"] == "missing":
                raise InputError(f"`{cls.name}` needs {flag}. Give it.") from error
            cause = cause.replace("Input should be", "it must be")
            raise InputError(f"{flag} {problem['input']}: {cause}.") from error

    @classmethod
    def twin(cls) -> Callable[..., Any]:
        """The command as a Python function."""
        signature = cls._signature()

        def function(*arguments: Any, **options: Any) -> Any:
            given = signature.bind_partial(*arguments, **options).arguments
            return cls.create(given).runnable().run()

        function.__name__ = function.__qualname__ = cls.name.replace(" ", "_").replace("-", "_")
        function.__doc__ = cls.__doc__
        function.__signature__ = signature  # type: ignore[attr-defined]
        return function

    @classmethod
    def _signature(cls) -> inspect.Signature:
        fields, parameter = cls.model_fields, inspect.Parameter
        required = [name for name, field in fields.items() if field.is_required()]
        by_position = [*cls.arguments, *required, *(["out"] if "out" in fields else [])]
        parameters: list[inspect.Parameter] = []
        kind: Any = parameter.POSITIONAL_OR_KEYWORD
        for name in dict.fromkeys([*by_position, *fields]):
            if name in cls.arguments and cls.takes_many(name):
                parameters.append(parameter(name, parameter.VAR_POSITIONAL))
                kind = parameter.KEYWORD_ONLY
                continue
            if name not in by_position:
                kind = parameter.KEYWORD_ONLY
            default = parameter.empty if name in required else fields[name].default
            parameters.append(parameter(name, kind, default=default))
        return inspect.Signature(parameters)


def _as_many(value: Any) -> Any:
    """A lone name stands for a list of it, and one list for as many separate arguments."""
    if isinstance(value, tuple) and len(value) == 1 and isinstance(value[0], list | tuple):
        return value[0]
    return [value] if isinstance(value, str | Path) else value
