"""`limits`: the strength at which each perturbation breaks a model, and the worst mixture."""

import washboard as wb
from washboard_plugins.limits.command import LimitsCommand


@wb.hookimpl
def washboard_plugins() -> list[type[wb.Plugin]]:
    return [LimitsCommand]
