"""An option that names the user's own Python code."""

import importlib
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Annotated, Any

from pydantic import PlainSerializer, PlainValidator, WithJsonSchema

from washboard.api.options import PATH_RULE, locate
from washboard.errors import InputError
from washboard.tools.code import import_file, source_files
from washboard.tools.messages import blame, suggest


@dataclass(frozen=True)
class CodeReference:
    """`file.py:name` or `package.module:name`. Nothing is imported until `load`."""

    module: Path | str
    attribute: str

    def __str__(self) -> str:
        return f"{self.module}:{self.attribute}"

    def __fingerprint__(self) -> tuple[str, list[Path]]:
        return self.attribute, source_files(self.module)

    def load(self) -> Any:
        with blame(f"Importing {self.module} failed"):
            try:
                if isinstance(self.module, Path):
                    module = import_file(self.module)
                else:
                    module = importlib.import_module(self.module)
            except ModuleNotFoundError as error:
                raise InputError(f"{self}: {error}. Install it, or correct the name.") from error
        try:
            return reduce(getattr, self.attribute.split("."), module)
        except AttributeError as error:
            hint = suggest(self.attribute, (name for name in dir(module) if name[0] != "_"))
            raise InputError(f"{self.module} has no '{self.attribute}'. {hint}") from error


def _reference(value: Any) -> CodeReference:
    if isinstance(value, CodeReference):
        return value
    module, _, attribute = str(value).rpartition(":")
    if not module or not attribute:
        raise ValueError("write it as file.py:name or package.module:name")
    if not module.endswith(".py"):
        return CodeReference(module, attribute)
    file = locate(value).with_name(Path(module.replace("\\", "/")).name)
    if not file.is_file():
        raise ValueError(f"{file} does not exist. {PATH_RULE}")
    return CodeReference(file, attribute)


Code = Annotated[
    CodeReference,
    PlainValidator(_reference),
    PlainSerializer(str),
    WithJsonSchema({"type": "string"}),
]
