"""`drive`: closed-loop driving, in which the model's steering decides what it sees next."""

import washboard as wb


@wb.hookimpl
def washboard_plugins() -> list[type[wb.Plugin]]:
    return wb.plugins_in(__name__)
