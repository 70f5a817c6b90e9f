"""Gates as pytest tests. Nothing heavy is imported until a suite is named or the fixture is used."""

import tempfile
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import pytest

import washboard as wb

_DEFAULT_GATES = "default gates"


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("washboard")
    group.addoption(
        "--washboard", action="append", default=[], metavar="SUITE", help="test this suite's gates"
    )
    group.addoption("--washboard-baseline", metavar="RUN", help="in place of the suite's baseline")
    group.addoption(
        "--washboard-allow-inconclusive", action="store_true", help="let an inconclusive gate pass"
    )
    group.addoption(
        "--washboard-early-stop", action="store_true", help="stop once the gates are settled"
    )
    parser.addini("washboard_suites", "suites whose gates are tests", type="paths", default=[])


def _suites(config: pytest.Config) -> list[Path]:
    given = [config.invocation_params.dir / name for name in config.getoption("washboard")]
    return list(dict.fromkeys(path.resolve() for path in given + config.getini("washboard_suites")))


def pytest_configure(config: pytest.Config) -> None:
    """Add the suites to what pytest collects, unless the command line narrows that."""
    suites = _suites(config)
    if not suites:
        return
    for suite in suites:
        if not suite.is_file():
            raise pytest.UsageError(f"The Washboard suite {suite} does not exist.")
    if config.getoption("washboard") or config.args_source != pytest.Config.ArgsSource.ARGS:
        config.args += map(str, suites)
    config.pluginmanager.register(_Collector(suites))


class _Collector:
    def __init__(self, suites: list[Path]) -> None:
        self.suites = suites

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> "SuiteFile | None":
        if file_path.suffix in {".yaml", ".yml"} and file_path.resolve() in self.suites:
            return SuiteFile.from_parent(parent, path=file_path)
        return None


class SuiteFile(pytest.File):
    """Runs once, when the first of its gates is tested."""

    def collect(self) -> Iterator["GateItem"]:
        from washboard.suite.suite import load_suite

        try:
            suite = load_suite(self.path)
        except wb.WashboardError as error:
            raise self.CollectError(str(error)) from error
        names = list(dict.fromkeys(str(gate) for gate in suite.gates))
        if not names or suite.baseline or self.config.getoption("washboard_baseline"):
            names.append(_DEFAULT_GATES)
        for name in names:
            yield GateItem.from_parent(self, name=name)

    @cached_property
    def outcome(self) -> "wb.Results | wb.WashboardError":
        # Under pytest-xdist each worker runs the suite, and two runs cannot share a folder.
        out = tempfile.mkdtemp("-washboard") if hasattr(self.config, "workerinput") else None
        try:
            return wb.run(self.path, out=out, **_run_options(self.config))
        except wb.WashboardError as error:
            return error


class GateItem(pytest.Item):
    parent: SuiteFile

    def runtest(self) -> None:
        results = self.parent.outcome
        if isinstance(results, Exception):
            pytest.fail(str(results), pytrace=False)
        _require(results, self.config.getoption("washboard_allow_inconclusive"), self.name)

    def reportinfo(self) -> tuple[Path, None, str]:
        return self.path, None, f"gate {self.name}"


def _run_options(config: pytest.Config) -> dict[str, Any]:
    names = ("baseline", "allow_inconclusive", "early_stop")
    return {"progress": False} | {name: config.getoption(f"washboard_{name}") for name in names}


def _require(results: "wb.Results", allow_inconclusive: bool, gate: str | None = None) -> None:
    """Fail the test unless this gate, or else every gate, passed."""
    if gate and results.verdict is None:
        pytest.fail("This suite has no gates and no baseline, so it tests nothing.", pytrace=False)
    problems = []
    for result in results.gates:
        excused = allow_inconclusive and result.status == "inconclusive" and result.settled
        name = _DEFAULT_GATES if result.default else result.gate
        if gate in (None, name) and result.status != "passed" and not excused:
            problems.append(f"{result.status}: {result.message}")
    if problems:
        pytest.fail("\n".join([*problems, f"Report: {results.folder}/report.html"]), pytrace=False)


@pytest.fixture
def washboard_run(
    request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory
) -> Callable[..., "wb.Results"]:
    """`washboard.run` into a temporary folder. The test fails unless every gate passes."""

    def run(suite: Any, **options: Any) -> "wb.Results":
        defaults = _run_options(request.config) | {"out": tmp_path_factory.mktemp("washboard")}
        options = defaults | options
        try:
            results = wb.run(suite, **options)
        except wb.WashboardError as error:  # its message says it all, and its cause is the user's
            raise error.with_traceback(None) from error.__cause__
        _require(results, options["allow_inconclusive"])
        return results

    return run
