"""Writes YAML that a suite reads back as the same values."""

import re
from typing import Any

import yaml

from washboard.api.options import plain


class _Dumper(yaml.SafeDumper):
    """Also quotes text such as `1e3`, which suites read as a number and YAML 1.1 does not."""


_Dumper.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"), None
)


def as_yaml(document: Any, *, one_line: bool = False) -> str:
    style: dict[str, Any] = {"default_flow_style": one_line or None}
    style |= {"width": 10**6} if one_line else {}
    return yaml.dump(plain(document), Dumper=_Dumper, sort_keys=False, allow_unicode=True, **style)
