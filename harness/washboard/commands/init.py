"""`init`: a commented suite for a model and a dataset."""

import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from washboard.api.code import CodeReference
from washboard.api.dataset import Dataset
from washboard.api.model import Model
from washboard.api.options import Located, locate
from washboard.api.plugin import serves
from washboard.api.task import Task
from washboard.commands.catalogue import describe_options
from washboard.errors import InputError
from washboard.registry import Registry
from washboard.suite.document import assign
from washboard.suite.sections import look_up
from washboard.suite.writing import as_yaml
from washboard.tools.files import write_file
from washboard.tools.messages import abridge

Ask = Callable[[str], str]
Reader = TypeVar("Reader", Model, Dataset)

_HEAD = """\
# Run it with `washboard run {name}`. Paths are relative to this file.
# `washboard list NAME` shows all the options of a type.

extends: quick  # 16 conditions; `washboard list suites` shows larger sets
"""
_TAIL = """
# Your own conditions replace those of `extends`:
# scenarios:
#   weather: [fog, {type: snow, levels: [1, 3]}]

# To catch regressions, uncomment this, run `washboard baseline` on this suite, and commit that file.
# baseline: baseline.parquet
"""


def init(
    model: str | Path,
    dataset: str | Path,
    *,
    out: str | Path = "suite.yaml",
    set: Iterable[str] = (),
    plugins: Iterable[str | Path] = (),
    ask: Ask | None = None,
) -> Path:
    """Write a suite. What the files do not tell comes from `set`, or else from `ask`."""
    file, registry = Path(out).expanduser().resolve(), Registry(plugins)
    if file.exists():
        raise InputError(f"{file} exists. Use another --out, or delete it.")
    if not (data := locate(dataset)).exists():
        raise InputError(f"{data} does not exist. Check the dataset's path.")
    interview = _Interview(list(set), ask)
    reader, dataset_keys = interview.recognise(registry, Dataset, data)
    loader, model_keys = interview.recognise(registry, Model, str(model))
    tasks = [
        t.name for t in registry.all(Task) if serves(reader, t.name) and serves(loader, t.name)
    ]
    if not tasks:
        raise InputError(f"A {loader.name} model and a {reader.name} dataset share no task.")
    task = look_up(registry, Task, interview.choose("task", tasks))[0]
    text = _HEAD.format(name=file.name) + f"task: {task.name}\n"
    if registry.files:
        text += f"plugins: {_as_yaml(list(registry.files), file.parent)}\n"
    for section, cls, keys in (("dataset", reader, dataset_keys), ("model", loader, model_keys)):
        classes = [type(task.model_fields[section].default), cls]
        settled = cls.known_keys
        keys = interview.complete(section, {"type": cls.name} | keys, classes, settled)
        text += f"\n{section}:\n" + _commented(keys, classes, file.parent)
    write_file(file, text + _TAIL)
    return file


class _Interview:
    def __init__(self, assignments: Sequence[str], ask: Ask | None) -> None:
        self.ask = ask
        self.answers: dict[str, Any] = {}
        for assignment in assignments:
            self._assign(assignment)
        if unknown := self.answers.keys() - {"task", "dataset", "model"}:
            raise InputError(f"--set {min(unknown)}: init takes task, dataset.* and model.* only.")

    def recognise(
        self, registry: Registry, kind: type[Reader], source: Any
    ) -> tuple[type[Reader], dict[str, Any]]:
        found = {
            c.name: keys for c in registry.all(kind) if (keys := c.recognise(source)) is not None
        }
        # A format that fits a particular task says more than one that fits any.
        particular = [name for name in found if registry.get(kind, name).tasks]
        choices = particular or list(found) or [cls.name for cls in registry.all(kind)]
        cls = registry.get(kind, self.choose(f"{kind.kind}.type", choices))
        fallback = {"path": locate(source)} if "path" in cls.model_fields else {}
        return cls, found.get(cls.name, fallback)

    def choose(self, key: str, choices: Sequence[str]) -> str:
        if self._known(key) is None and len(choices) > 1:
            self._answer(key, f"One of {abridge(choices, 20)}.", required=True)
        return self._known(key) or choices[0]

    def complete(
        self,
        section: str,
        keys: dict[str, Any],
        classes: Sequence[type[BaseModel]],
        settled: Sequence[str],
    ) -> dict[str, Any]:
        for cls in classes:
            needed = [name for name, field in cls.model_fields.items() if field.is_required()]
            for name, required in (dict.fromkeys(needed, True) | getattr(cls, "init_questions", {})).items():
                if name not in {*keys, *settled} and self._known(f"{section}.{name}") is None:
                    question = cls.model_fields[name].description or ""
                    self._answer(f"{section}.{name}", question, cls, required=required)
            for name in cls.model_fields:
                if problem := self._problem(f"{section}.{name}", cls):
                    raise InputError(f"--set {section}.{name}: {problem}")
        return keys | self.answers.get(section, {})

    def _known(self, key: str) -> Any:
        section, _, name = key.partition(".")
        return self.answers.get(section, {}).get(name) if name else self.answers.get(section)

    def _answer(
        self, key: str, question: str, cls: type[BaseModel] | None = None, *, required: bool
    ) -> None:
        """Ask until the answer is one that `cls` takes."""
        prompt, before = (
            f"{key}? {question}{'' if required else ' Leave it empty to skip.'}",
            self.answers,
        )
        while answer := (self.ask(prompt).strip() if self.ask else ""):
            self._assign(f"{key}={answer}")
            if not (problem := cls and self._problem(key, cls)):
                return
            prompt, self.answers = f"{problem} {key}?", before
        if required:
            raise InputError(
                f"The files do not tell {key}. {question} Give it as --set {key}=VALUE."
            )

    def _assign(self, assignment: str) -> None:
        """People type a list without its brackets."""
        key, _, value = assignment.partition("=")
        is_path = os.path.exists(value)  # noqa: PTH110  (Path's own fails on a long list)
        bare_list = "," in value and value.strip()[0] not in "[{'\"" and not is_path
        self.answers = assign(self.answers, f"{key}=[{value}]" if bare_list else assignment)

    def _problem(self, key: str, cls: type[BaseModel]) -> str:
        name = key.partition(".")[2]
        try:
            if (value := self._known(key)) is not None:
                cls.model_validate({name: value})
        except ValidationError as error:
            for problem in error.errors():
                if problem["loc"][:1] == (name,):
                    return f"{problem['msg'].removeprefix('Value error, ').rstrip('.')}."
        return ""


def _commented(keys: dict[str, Any], classes: Sequence[type[BaseModel]], folder: Path) -> str:
    """The keys, then the unused ones as comments."""
    described = {name: text for cls in classes for name, text in describe_options(cls).items()}
    lines = [f"  {name}: {_as_yaml(value, folder)}" for name, value in keys.items()]
    lines += [f"  # {name}:  {text}" for name, text in described.items() if name not in keys]
    return "\n".join(lines) + "\n"


def _as_yaml(value: Any, folder: Path) -> str:
    def portable(item: Any) -> Any:
        if isinstance(item, dict):
            return {portable(key): portable(inner) for key, inner in item.items()}
        if isinstance(item, list):
            return [portable(inner) for inner in item]
        if isinstance(item, CodeReference) and isinstance(item.module, Path):
            return f"{portable(item.module)}:{item.attribute}"
        if (
            isinstance(item, Located)
            and any(sign in item for sign in "./")
            and locate(item).exists()
        ):
            item = locate(item)
        if isinstance(item, Path):
            return Path(os.path.relpath(item, folder)).as_posix()
        return str(item) if isinstance(item, str | CodeReference) else item

    return as_yaml([portable(value)], one_line=True).strip()[1:-1]
