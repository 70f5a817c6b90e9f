"""`explain`: saliency maps, and how a hidden layer sorts the perturbations."""

import washboard as wb
from washboard_plugins.explain.command import ExplainCommand


@wb.hookimpl
def washboard_plugins() -> list[type[wb.Plugin]]:
    return [ExplainCommand]
