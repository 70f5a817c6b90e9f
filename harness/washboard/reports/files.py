"""Writes a run's outputs, each of which is a `Report` plugin, and then `results.json`."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from washboard.api.report import Report
from washboard.errors import WashboardError
from washboard.registry import Registry
from washboard.results import Results
from washboard.tools.files import read_text, write_file
from washboard.tools.messages import blame, located

RESULTS = "results.json"
_WRITTEN = ".reports"  # lists the reports' files, so that they are known without their plugins


def chosen_reports(registry: Registry, asked: Iterable[str] = ()) -> list[Report]:
    """The automatic reports and those asked for. Call it before any long work, since it checks."""
    with located("--report"):
        extra = [registry.get(Report, name) for name in asked]
    automatic = [kind for kind in registry.all(Report) if kind.automatic]
    reports = [kind() for kind in dict.fromkeys([*automatic, *extra])]
    for report in reports:
        with blame(f"The report {report.name} failed"):
            report.check()
    return reports


def write_reports(folder: Path, results: Results, reports: Sequence[Report]) -> None:
    """`results.json` is the last file, so whoever waits for it finds the others in place."""
    results = results.model_copy(update={"folder": folder})
    files = {report.file for report in reports if report.file}
    for name in [RESULTS, *files]:
        (folder / name).unlink(missing_ok=True)
    write_file(folder / _WRITTEN, "\n".join(sorted(files | _written(folder))))
    errors = _write(folder, results, [report for report in reports if report.file])
    write_file(folder / RESULTS, results.model_dump_json(indent=1) + "\n")
    errors += _write(folder, results, [report for report in reports if not report.file])
    if errors:
        raise errors[0]


def withdraw_reports(folder: Path, keep: Collection[str]) -> None:
    """Remove the files that reports have written in a folder, except those to `keep`."""
    for name in _written(folder).difference(keep):
        file = folder / name
        if file.parent.resolve().is_relative_to(folder.resolve()):
            # A folder that cannot be written is reported when that is tried.
            with suppress(OSError):
                file.unlink()


def _written(folder: Path) -> set[str]:
    listing = folder / _WRITTEN
    return set(read_text(listing).splitlines()) if listing.is_file() else set()


def _write(folder: Path, results: Results, reports: Iterable[Report]) -> list[WashboardError]:
    """One report that fails must not cost the others, so its error is returned."""
    errors = []
    for report in reports:
        try:
            with blame(f"The report {report.name} failed"):
                report.write(results, folder)
        except WashboardError as error:
            errors.append(error)
    return errors
