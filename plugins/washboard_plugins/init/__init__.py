"""`washboard init`: writes a commented suite for a model and a dataset."""

import washboard as wb


@wb.hookimpl
def washboard_plugins() -> list[type[wb.Plugin]]:
    return wb.plugins_in(__name__)
