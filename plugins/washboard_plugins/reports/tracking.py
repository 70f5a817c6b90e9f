"""Logs a run to MLflow."""

import os
import re
from contextlib import nullcontext
from pathlib import Path
from types import ModuleType

import washboard as wb
from washboard import tools

_ARTIFACTS = (
    "results.json",
    "report.html",
    "summary.md",
    "scores.csv",
    "breakdown.csv",
    "junit.xml",
)
_WORDS = {"@": " at ", "=": " is "}
# MLflow reads a name as a path, and allows few characters in it.
_FORBIDDEN = re.compile(r"[^\w\-. /]|(?<=/)[./]")


class Mlflow(wb.Report):
    """Log the scores, the verdict and the reports to MLflow's active run, or else to a new one.

    MLflow's own settings say where: MLFLOW_TRACKING_URI and MLFLOW_EXPERIMENT_NAME.
    """

    name = "mlflow"
    automatic = False

    def check(self) -> None:
        mlflow = _mlflow()
        with tools.explained("MLflow has nowhere to log", "Set MLFLOW_TRACKING_URI."):
            mlflow.MlflowClient()

    def write(self, results: "wb.Results", folder: Path) -> None:
        mlflow = _mlflow()
        with nullcontext() if mlflow.active_run() else mlflow.start_run(run_name=results.name):
            mlflow.set_tags({f"washboard.{name}": value for name, value in _tags(results).items()})
            mlflow.log_metrics(_metrics(results))
            for name in _ARTIFACTS:
                if (folder / name).exists():
                    mlflow.log_artifact(str(folder / name), "washboard")


def _mlflow() -> ModuleType:
    os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")  # or importing it calls home
    return tools.require("mlflow", "mlflow-skinny")


def _tags(results: "wb.Results") -> dict[str, object]:
    facts = {
        "suite": results.name,
        "task": results.task,
        "verdict": results.verdict or "none",
        "samples": results.samples,
        "complete": results.complete,
    }
    return facts | {name: value or "unknown" for name, value in results.fingerprints.items()}


def _metrics(results: "wb.Results") -> dict[str, float]:
    """Each score of a condition, a slice of it or a scenario, named by its path in results.json."""
    groups = {f"scenarios/{name}": scored.scores for name, scored in results.scenarios.items()}
    for name, result in results.conditions.items():
        groups[f"conditions/{name}"] = result.scores
        for title, part in result.slices.items():
            groups[f"conditions/{name}/slices/{title}"] = part.scores
    return {
        _FORBIDDEN.sub(_spelled_out, f"{group}/{metric}"): score.value
        for group, scores in groups.items()
        for metric, score in scores.items()
        if score.value is not None
    }


def _spelled_out(match: re.Match[str]) -> str:
    """Different characters stay different, so that two scores never share a name."""
    return _WORDS.get(match[0], f"_x{ord(match[0]):x}_")
