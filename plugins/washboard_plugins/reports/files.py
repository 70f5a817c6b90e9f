"""The files that every run writes. Each imports its code only when it is written."""

import washboard as wb


class RunPage(wb.Report):
    """A page for people: one offline file."""

    name = "html"
    file = "report.html"

    def render(self, results: "wb.Results") -> str:
        from washboard.reports.page import Gallery
        from washboard_plugins.reports._run_page.layout import run_page

        gallery = Gallery.of(results.folder) if results.folder else Gallery()
        return run_page(results, gallery, _pages_of(results.task))


def _pages_of(task: str) -> list[str]:
    """The files of the pages that only this task's runs have."""
    own = [report for report in wb.Registry().all(wb.Report) if report.linked_from == task]
    return [report.file for report in own if report.automatic]


class Markdown(wb.Report):
    """A summary for a pull request, with failures first."""

    name = "markdown"
    file = "summary.md"

    def render(self, results: "wb.Results") -> str:
        from washboard_plugins.reports._markdown import summary

        return summary(results)


class Spreadsheet(wb.Report):
    """A table with a row for each score."""

    name = "csv"
    file = "scores.csv"

    def render(self, results: "wb.Results") -> str:
        from washboard.reports.page import as_csv, score_table

        return as_csv(*score_table(results))


class Breakdown(wb.Report):
    """A table with a row for each score of a slice or a class. A run with neither has none."""

    name = "breakdown"
    file = "breakdown.csv"

    def render(self, results: "wb.Results") -> str | None:
        from washboard.reports.page import as_csv, score_table

        titles, rows = score_table(results, breakdown=True)
        return as_csv(titles, rows) if rows else None


class JUnit(wb.Report):
    """A test case for each gate's result, for a CI system. A run without gates has none."""

    name = "junit"
    file = "junit.xml"

    def render(self, results: "wb.Results") -> bytes | None:
        from washboard_plugins.reports._junit import junit

        return junit(results) if results.gates else None
