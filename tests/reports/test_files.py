import csv
import io
import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from reports import made_up
from washboard.gallery import MAX_BYTES, Gallery
from washboard.reports import files
from washboard.reports.junit import junit
from washboard.reports.markdown import summary
from washboard.reports.spreadsheet import scores_csv
from washboard.reports.text import number, printable
from washboard.scoring.results import Estimate, Results

NAMES = ["report.html", "summary.md", "scores.csv", "junit.xml", "results.json"]


def rows_of(results):
    return list(csv.DictReader(io.StringIO(scores_csv(results))))


def test_results_json_is_written_last_and_reads_back(tmp_path):
    results = made_up.results()
    written, write_file = [], files.write_file
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(files, "write_file", lambda *a: written.append(a[0].name) or write_file(*a))
        files.write_reports(tmp_path, results, Gallery())
    assert written == NAMES
    assert Results.model_validate_json((tmp_path / "results.json").read_bytes()) == results


def test_a_run_without_gates_removes_an_old_junit_file(tmp_path):
    files.write_reports(tmp_path, made_up.results(), Gallery())
    files.write_reports(tmp_path, made_up.results(baseline=False), Gallery())
    assert {file.name for file in tmp_path.iterdir()} == set(NAMES) - {"junit.xml"}


def test_another_process_writes_the_same_bytes(tmp_path):
    script = (
        "import pathlib, sys; from reports import made_up; "
        "from washboard.reports.files import write_reports; results = made_up.results(); "
        "write_reports(pathlib.Path(sys.argv[1]), results, made_up.gallery(results))"
    )
    environment = os.environ | {"PYTHONHASHSEED": "7", "PYTHONPATH": str(Path(__file__).parents[1])}
    subprocess.run([sys.executable, "-c", script, tmp_path / "a"], env=environment, check=True)
    files.write_reports(tmp_path / "b", made_up.results(), made_up.gallery(made_up.results()))
    for name in NAMES:
        assert (tmp_path / "a" / name).read_bytes() == (tmp_path / "b" / name).read_bytes()


def test_a_large_suite_with_a_full_gallery_stays_under_10_mb(tmp_path):
    results = made_up.results([f"perturbation_{index}" for index in range(200)])
    for result in results.conditions.values():
        result.per_class = {"ma": {f"class {index}": index / 10 for index in range(100)}}
    gallery = made_up.gallery(results, side=33)
    assert len(gallery.model_dump_json()) > MAX_BYTES
    files.write_reports(tmp_path, results, gallery)
    assert (tmp_path / "report.html").stat().st_size < 10_000_000


def test_every_file_says_that_a_run_is_partial(tmp_path):
    files.write_reports(tmp_path, made_up.results(complete=False, samples=50), Gallery())
    for name in ("report.html", "summary.md", "junit.xml"):
        assert "Partial run: 50 of 200 samples" in (tmp_path / name).read_text()
    rows = csv.DictReader(io.StringIO((tmp_path / "scores.csv").read_text()))
    assert {(row["samples"], row["complete"]) for row in rows} == {("50", "false")}


def test_csv_holds_every_score_unrounded_and_every_reason():
    results = made_up.results()
    results.conditions["blur/3"].scores["ma"].value = 100 / 3
    rows = {(r["condition"] or r["scenario"], r["metric"]): r for r in rows_of(results)}
    assert len(rows) == 2 * len(results.conditions) + 6
    assert float(rows["blur/3", "ma"]["value"]) == 100 / 3
    assert rows["blur/3", "ma"]["change"] == "-12.0"
    assert rows["fgsm@8", "ma"]["effective_epsilon"] == "6.4"
    assert rows["single", "mce"]["value"] == ""
    assert rows["single", "mce"]["reason"] == "The baseline is perfect."


@pytest.mark.parametrize("name", ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t=1", "\r=1"])
def test_no_csv_cell_is_a_formula(name):
    results = made_up.results([name], text=name)
    header, *rows = csv.reader(io.StringIO(scores_csv(results)))
    texts = [header[-1]] + [
        row[header.index(column)]
        for row in rows
        for column in ("condition", "scenario", "perturbation", "reason")
    ]
    assert not [text for text in texts if text.lstrip(" ").startswith(tuple("=+-@\t\r"))]
    assert any(text.endswith(f"{printable(name)}/3") for text in texts)


@pytest.mark.parametrize(
    ("statuses", "verdict", "tags"),
    [
        (["passed"], "passed", []),
        (["failed", "inconclusive", "passed"], "failed", ["failure", "error"]),
        (["inconclusive", "passed"], "inconclusive", ["error"]),
        (["inconclusive", "passed"], "passed", ["skipped"]),
    ],
)
def test_junit_is_red_exactly_when_the_verdict_is(statuses, verdict, tags):
    gates = [made_up.gate("blur/3", status) for status in statuses]
    (suite,) = ElementTree.fromstring(junit(made_up.results(gates=gates, verdict=verdict)))
    outcomes = [child for case in suite for child in case if child.tag != "system-out"]
    assert [child.tag for child in outcomes] == tags
    assert [child.get("type") for child in outcomes] == statuses[:-1]
    assert all("blur/3" in child.get("message") for child in outcomes)
    assert len({case.get("name") for case in suite}) == int(suite.get("tests")) == len(statuses)
    for total, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        assert int(suite.get(total)) == tags.count(tag)


@pytest.mark.parametrize("name", [*made_up.NASTY, "\uffff"])
def test_names_stay_text_in_xml(name):
    (suite,) = ElementTree.fromstring(junit(made_up.results([name], text=name)))
    assert suite.get("name") == printable(name)
    assert suite.find("testcase/failure").text.startswith(f"{printable(name)}/3")


def test_summary_leads_with_failures():
    lines = [line for line in summary(made_up.results()).splitlines() if line]
    assert "failed" in lines[0]
    assert lines[2].startswith("- **failed**: blur/3")
    assert lines[3].startswith("- **inconclusive**: blur/4")
    assert "| fog/5 | 35.0 (33.0 to 37.0) | 29.0 | **+6.0** (+5.0 to +7.0) |" in "".join(lines)


def test_summary_fits_a_github_comment():
    results = made_up.results(text="<" * 100_000)
    results.gates = [made_up.gate("blur/3", "failed")] * 5000
    results.scenarios = dict.fromkeys(map(str, range(5000)), *results.scenarios.values())
    assert len(summary(results).encode()) < 65_536


@pytest.mark.parametrize(
    "name", [*made_up.NASTY, "# a", "- a", "12. a", "---", "~~a~~", "![a](b)", "red_darker"]
)
def test_names_stay_text_in_markdown(name):
    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])

    def parsed(name):
        tokens = parser.parse(summary(made_up.results([name, "fog"], text=name)))
        leaves = [leaf for token in tokens for leaf in token.children or [token]]
        texts = [leaf.content.replace("\u200b", "") for leaf in leaves if leaf.type == "text"]
        return [leaf.type for leaf in leaves if leaf.type != "text"], texts

    structure, texts = parsed(name)
    assert structure == parsed("plain")[0]
    assert f"{printable(name)}/5" in texts


def test_summary_mentions_nobody():
    text = summary(made_up.results(text="@team #12"))
    assert "@team" not in text and "#12" not in text
    assert "fgsm@8" in text


def test_a_run_of_null_scores_still_gets_its_reports(tmp_path):
    results = made_up.results(baseline=False)
    for scored in [*results.conditions.values(), *results.scenarios.values()]:
        scored.scores = dict.fromkeys(scored.scores, Estimate(reason="nothing is labelled"))
    files.write_reports(tmp_path, results, Gallery())
    for name in ("report.html", "summary.md", "scores.csv"):
        assert "nothing is labelled" in (tmp_path / name).read_text()


@pytest.mark.parametrize(
    ("value", "unit", "text"),
    [
        (-0.04, "%", "0.0"),
        (0.06, "%", "+0.1"),
        (0.00123, "", "+0.00123"),
        (-3.14159, "", "-3.14"),
        (None, "", "n/a"),
        (float("nan"), "", "n/a"),
    ],
)
def test_signed_numbers(value, unit, text):
    assert number(value, unit, signed=True) == text
