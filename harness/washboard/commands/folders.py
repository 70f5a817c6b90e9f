"""Keeps a run's folder from showing results that no longer stand."""

from contextlib import suppress
from pathlib import Path

from washboard.errors import InputError
from washboard.gallery import GALLERY
from washboard.manifest import Manifest, how_condition_differs
from washboard.reports.files import withdraw_reports
from washboard.running.ledger import Ledger
from washboard.running.replay import ELSEWHERE
from washboard.store import MANIFEST, StoredRun, write_manifest

_VERDICTS = ("summary.md", "junit.xml")
_REPORTS = ("results.json", "report.html", "scores.csv", "breakdown.csv", *_VERDICTS)
OUTPUTS = (*_REPORTS, MANIFEST)


def withdraw_verdict(folder: Path) -> None:
    """CI publishes these files even if the command fails. `washboard report` writes them again."""
    if (folder / MANIFEST).is_file():
        _remove(folder, _VERDICTS)
        withdraw_reports(folder, keep=_REPORTS)


def check_same_pixels(folder: Path, manifest: Manifest, reusable: bool) -> None:
    """A library's upgrade can change a condition's pixels and leave its key as it was."""
    ledger = Ledger.read(folder)
    if not ledger or not (folder / MANIFEST).is_file() or (ledger.finished and not reusable):
        return
    before = StoredRun.open(folder).manifest
    for condition, key in zip(manifest.conditions, manifest.condition_keys, strict=True):
        difference = key in before.condition_keys and how_condition_differs(
            before, manifest, condition.id
        )
        if difference:
            raise InputError(f"{folder} holds another run: {difference}. {ELSEWHERE}")


def start(folder: Path, manifest: Manifest) -> None:
    """Make this the folder's run, in place of an earlier one of the same model."""
    if not _same_cells(folder, manifest):
        _remove(folder, (GALLERY,))
    _remove(folder, _REPORTS)
    write_manifest(folder, manifest)


def _same_cells(folder: Path, manifest: Manifest) -> bool:
    with suppress(InputError):
        old = StoredRun.open(folder).manifest
        same_samples = old.record_keys == manifest.record_keys
        return same_samples and old.condition_keys == manifest.condition_keys
    return False


def _remove(folder: Path, names: tuple[str, ...]) -> None:
    for name in names:
        with suppress(OSError):  # a folder that cannot be written is reported when that is tried
            (folder / name).unlink()
