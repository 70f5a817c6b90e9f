"""Writes YAML that a suite reads back as the same values."""

import os
import re
from pathlib import Path
from typing import Any

import yaml


class _Dumper(yaml.SafeDumper):
    """Also quotes text such as `1e3`, which suites read as a number and YAML 1.1 does not."""

    def ignore_aliases(self, data: Any) -> bool:
        return True


_Dumper.add_multi_representer(str, lambda dumper, text: dumper.represent_str(str(text)))
_Dumper.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"), None
)


def as_yaml(document: Any, *, one_line: bool = False) -> str:
    style: dict[str, Any] = {"default_flow_style": one_line or None}
    style |= {"width": 10**6} if one_line else {}
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, **style)


def portable(document: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Prepare a suite to be written in `folder`, so that it still runs once its project has moved.

    The paths of its parent, plugins, dataset and model become relative, if they are in the project.
    """
    folder, document = folder.resolve(), dict(document)
    if "extends" in document:
        document["extends"] = _relative(document["extends"], folder)
    if "plugins" in document:
        document["plugins"] = [_relative(file, folder) for file in document["plugins"]]
    for name in document.keys() & {"dataset", "model"}:
        document[name] = {key: _relative(value, folder) for key, value in document[name].items()}
    return document


def _relative(value: Any, folder: Path) -> Any:
    """A path is in the project if its parent holds `folder`, or the current folder holds both."""
    if not isinstance(value, str) or not Path(value).is_absolute():
        return value
    path, current = Path(value), Path.cwd().resolve()
    is_path = path.exists() or Path(value.rpartition(":")[0]).is_file()  # as in model.py:predict
    in_current = path.is_relative_to(current) and folder.is_relative_to(current)
    if is_path and (in_current or folder.is_relative_to(path.parent)):
        return Path(os.path.relpath(path, folder)).as_posix()
    return value
