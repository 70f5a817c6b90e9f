"""The command line: it parses, calls a command plugin, and turns errors into exit codes."""

import os
import sys
import traceback
import warnings
from collections.abc import Sequence
from itertools import pairwise

from washboard.api.command import Command
from washboard.cli.plugged import application
from washboard.cli.process import set_up_process
from washboard.errors import WashboardError
from washboard.registry import Registry
from washboard.tools.console import say

INTERRUPTED = 130


def main() -> None:
    set_up_process()
    sys.exit(execute(sys.argv[1:]))


def execute(words: Sequence[str]) -> int:
    """Run a command line and return its exit code."""
    try:
        with warnings.catch_warnings(action="ignore"):  # the command warns of a broken plugin
            commands = Registry(_plugin_files(words), for_commands=True).all(Command)
        application(commands)(list(words), prog_name="washboard")
    except WashboardError as error:
        if os.environ.get("WASHBOARD_TRACEBACK"):
            raise
        say(f"Error: {error}", "red", stderr=True)
        return error.exit_code
    except SystemExit as stop:
        if stop.code == INTERRUPTED:
            kept = "Interrupted. Finished work is kept: the same command resumes it."
            say(kept, "yellow", stderr=True)
        return int(stop.code or 0)
    except Exception:
        # Python's own exit code, 1, would read as a failed gate.
        traceback.print_exc()
        return 3
    return 0


def _plugin_files(words: Sequence[str]) -> list[str]:
    """These are loaded before the line is parsed, since they may add the command itself."""
    spaced = [file for flag, file in pairwise(words) if flag == "--plugin"]
    joined = [word.partition("=")[2] for word in words if word.startswith("--plugin=")]
    return spaced + joined
