"""`sensitivity`: Shen et al.'s analysis of harm against distance from the clean images."""

import washboard as wb
from washboard_plugins.sensitivity.command import SensitivityCommand


@wb.hookimpl
def washboard_plugins() -> list[type[wb.Plugin]]:
    return [SensitivityCommand]
