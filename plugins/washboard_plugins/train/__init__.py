"""`train`: hardens a torch model by one of several methods."""

import washboard as wb
from washboard_plugins.train.command import TrainCommand


@wb.hookimpl
def washboard_plugins() -> list[type[wb.Plugin]]:
    return [TrainCommand, *wb.plugins_in(f"{__name__}.methods")]
