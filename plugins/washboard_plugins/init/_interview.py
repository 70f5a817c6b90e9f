"""Collects what the files do not tell: from `--set`, or else by asking."""

import os
from collections.abc import Callable, Collection, Sequence
from typing import Any

from pydantic import ValidationError

import washboard as wb
from washboard import tools


class Interview:
    def __init__(self, assignments: Sequence[str], ask: Callable[[str], str] | None) -> None:
        self.ask = ask
        self.answers: dict[str, Any] = {}
        for assignment in assignments:
            self._assign(assignment)
        unknown = self.answers.keys() - {"task", "dataset", "model"}
        if unknown:
            raise wb.InputError(
                f"--set {min(unknown)}: init takes task, dataset.* and model.* only."
            )

    def known(self, key: str) -> Any:
        """The answer so far for a key such as `task` or `model.unit`, or None."""
        section, _, name = key.partition(".")
        return self.answers.get(section, {}).get(name) if name else self.answers.get(section)

    def choose(self, key: str, choices: Sequence[str]) -> Any:
        if self.known(key) is None and len(choices) > 1:
            self._answer(key, f"One of {tools.abridge(choices, 20)}.", required=True)
        return self.known(key) or choices[0]

    def complete(self, section: str, options: type[wb.Options], given: Collection[str]) -> None:
        """Ask for the keys of these options that are not `given`, and check every answer."""
        fields = options.model_fields
        questions = wb.describe_options(options)
        needed = {name: True for name, field in fields.items() if field.is_required()}
        for name, required in (needed | options.init_questions).items():
            key = f"{section}.{name}"
            if name not in given and self.known(key) is None:
                self._answer(key, questions[fields[name].alias or name], options, required=required)
        for name in fields:
            problem = self._problem(f"{section}.{name}", options)
            if problem:
                raise wb.InputError(f"--set {section}.{name}: {problem}")

    def _answer(
        self, key: str, question: str, options: type[wb.Options] | None = None, *, required: bool
    ) -> None:
        """Ask until the answer is one that the options take."""
        prompt = f"{key}? {question}{'' if required else ' Leave it empty to skip.'}"
        before = self.answers
        while self.ask:
            answer = self.ask(prompt).strip()
            if not answer:
                break
            self._assign(f"{key}={answer}")
            problem = options and self._problem(key, options)
            if not problem:
                return
            prompt, self.answers = f"{problem} {key}?", before
        if required:
            raise wb.InputError(
                f"The files do not tell {key}. {question} Give it as --set {key}=VALUE."
            )

    def _assign(self, assignment: str) -> None:
        """Store an answer, in which a list may be typed without its brackets."""
        key, _, value = assignment.partition("=")
        is_path = os.path.exists(value)  # noqa: PTH110 - Path's own fails on a long list
        bare_list = "," in value and value.strip()[0] not in "[{'\"" and not is_path
        self.answers = wb.assign(self.answers, f"{key}=[{value}]" if bare_list else assignment)

    def _problem(self, key: str, options: type[wb.Options]) -> str | None:
        name, value = key.partition(".")[2], self.known(key)
        if value is None:
            return None
        try:
            options.model_validate({name: value})
        except ValidationError as error:
            for problem in error.errors():
                if problem["loc"][:1] == (name,):
                    return f"{problem['msg'].removeprefix('Value error, ').rstrip('.')}."
        return None
