"""The errors that Washboard explains to its user, each with its exit code."""


class WashboardError(Exception):
    exit_code: int


class InputError(WashboardError):
    """The set-up is wrong. The message names the file, the place, the cause and the fix."""

    exit_code = 2


class PluginError(WashboardError):
    """The user's model or plugin failed."""

    exit_code = 3


class Undefined(Exception):
    """A score has no value here. The message is the reason shown in its place."""
