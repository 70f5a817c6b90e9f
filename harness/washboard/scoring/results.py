"""The former place of `washboard.results`."""

from washboard.results import *  # noqa: F403
