"""Washboard: a plugin-based robustness evaluation harness for vision models.

`__init__.pyi` lists the core's public names. Each is imported on first use, so `import washboard`
costs next to nothing. An installed command adds its Python twin, and a package can add other names
through the entry point group `washboard.names`.
"""

from typing import Any

import lazy_loader

_core_name, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> Any:
    if name in __all__ or name.startswith("_"):
        return _core_name(name)
    from importlib.util import find_spec

    # `from washboard import tools` asks for the attribute before it imports the module.
    if find_spec(f"{__name__}.{name}"):
        return _core_name(name)
    from washboard.registry import installed_name

    globals()[name] = installed_name(name)
    return globals()[name]
