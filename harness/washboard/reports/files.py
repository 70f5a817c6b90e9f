"""The reports in a run's folder."""

from pathlib import Path

from washboard.gallery import Gallery
from washboard.reports.junit import junit
from washboard.reports.markdown import summary
from washboard.reports.run_page import run_page
from washboard.reports.spreadsheet import scores_csv
from washboard.scoring.results import Results
from washboard.tools.files import write_file


def write_reports(folder: Path, results: Results, gallery: Gallery) -> None:
    """`results.json` comes last, so whoever waits for it finds the others in place."""
    write_file(folder / "report.html", run_page(results, gallery))
    write_file(folder / "summary.md", summary(results))
    write_file(folder / "scores.csv", scores_csv(results))
    if results.gates:
        write_file(folder / "junit.xml", junit(results))
    else:
        (folder / "junit.xml").unlink(missing_ok=True)
    write_file(folder / "results.json", results.model_dump_json(indent=1) + "\n")
