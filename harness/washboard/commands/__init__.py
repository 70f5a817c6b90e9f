"""The commands that every feature builds on.

`declarations` holds their options, and imports the work only when one runs, so that `--help` is
quick.
"""

from washboard.api.plugin import Plugin, hookimpl
from washboard.commands import declarations


@hookimpl
def washboard_plugins() -> list[type[Plugin]]:
    return list(declarations.COMMANDS)
