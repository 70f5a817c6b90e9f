"""Writes YAML that a suite reads back as the same values."""

import re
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
