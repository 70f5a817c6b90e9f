"""`preview` and `export`: the perturbed images themselves."""

import washboard as wb
from washboard_plugins.export.commands import Export, Preview


@wb.hookimpl
def washboard_plugins() -> list[type[wb.Plugin]]:
    return [Preview, Export]
