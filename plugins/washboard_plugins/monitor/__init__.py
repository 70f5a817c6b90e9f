"""`monitor`: predicts a model's score on each frame, without labels."""

import washboard as wb
from washboard_plugins.monitor.commands import Evaluate, Fit, Predict


@wb.hookimpl
def washboard_plugins() -> list[type[wb.Plugin]]:
    return [Fit, Predict, Evaluate, *wb.plugins_in(f"{__name__}.predictors")]
