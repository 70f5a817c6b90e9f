"""The command line. Commands import what they need when they run, so that `--help` is quick."""

import os
import signal
import sys
import warnings

from washboard.cli import analysing, evaluating, finished, monitoring, setting_up, training  # noqa: F401  (they add the commands)
from washboard.cli.app import app, complain
from washboard.errors import WashboardError

INTERRUPTED = 130


def main() -> None:
    warnings.showwarning = lambda message, *_, **__: complain(f"Warning: {message}", "yellow")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # a scheduler's stop is a Ctrl-C
    sys.path.append(os.getcwd())  # noqa: PTH109  (as `python -m` does, for `package.module:name`)
    try:
        app(prog_name="washboard")
    except WashboardError as error:
        if os.environ.get("WASHBOARD_TRACEBACK"):
            raise
        complain(f"Error: {error}")
        sys.exit(error.exit_code)
    except SystemExit as stop:
        if stop.code == INTERRUPTED:
            complain("Interrupted. Finished work is kept: the same command resumes it.", "yellow")
        raise
    except Exception:
        import traceback

        # Python's own exit code, 1, would read as a failed gate.
        traceback.print_exc()
        sys.exit(3)
