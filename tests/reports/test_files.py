import csv
import io
import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

import washboard as wb
from reports import made_up
from washboard import tools
from washboard.gallery import GALLERY, MAX_BYTES
from washboard.registry import Registry
from washboard.reports.files import chosen_reports, write_reports
from washboard.reports.text import number, printable, prose
from washboard.results import Estimate, Pairing, Results
from washboard_plugins.reports._junit import junit
from washboard_plugins.reports._markdown import summary
from washboard_plugins.reports.files import Breakdown, Spreadsheet

NAMES = ["report.html", "summary.md", "scores.csv", "breakdown.csv", "junit.xml", "results.json"]
REGISTRY = Registry()
scores_csv = Spreadsheet().render


def write(folder, results, gallery=None):
    if gallery:
        tools.write_file(folder / GALLERY, gallery.model_dump_json())
    write_reports(folder, results, chosen_reports(REGISTRY))


def rows_of(results, render=scores_csv):
    return list(csv.DictReader(io.StringIO(render(results))))


def files_in(folder):
    return sorted(file.name for file in folder.glob("[!.]*"))


class Listing(wb.Report):
    name, file = "listing", "listing.txt"

    def render(self, results):
        return " ".join(files_in(results.folder))


class Broken(wb.Report):
    name, file, automatic = "broken", "broken.txt", False


def test_a_plugin_adds_a_file_and_results_json_comes_last(tmp_path):
    results, registry = made_up.results(), Registry([Listing, Broken])
    write(tmp_path, results)
    write_reports(tmp_path, results, chosen_reports(registry))
    assert (tmp_path / "listing.txt").read_text().split() == sorted(NAMES[:-1])
    assert Results.model_validate_json((tmp_path / "results.json").read_bytes()) == results


def test_a_broken_report_is_named_and_costs_no_score(tmp_path):
    with pytest.raises(wb.PluginError, match="The report broken failed"):
        write_reports(tmp_path, made_up.results(), chosen_reports(Registry([Broken]), ["broken"]))
    assert files_in(tmp_path) == sorted(NAMES)
    with pytest.raises(wb.InputError, match=r"--report: .* Did you mean 'mlflow'"):
        chosen_reports(REGISTRY, ["mlfow"])


def test_a_run_without_gates_removes_an_old_junit_file(tmp_path):
    write(tmp_path, made_up.results())
    write(tmp_path, made_up.results(baseline=False))
    assert set(files_in(tmp_path)) == set(NAMES) - {"junit.xml"}


def test_another_process_writes_the_same_bytes(tmp_path):
    script = (
        "import pathlib, sys; from reports import made_up, test_files; results = made_up.results(); "
        "test_files.write(pathlib.Path(sys.argv[1]), results, made_up.gallery(results))"
    )
    environment = os.environ | {"PYTHONHASHSEED": "7", "PYTHONPATH": str(Path(__file__).parents[1])}
    subprocess.run([sys.executable, "-c", script, tmp_path / "a"], env=environment, check=True)
    write(tmp_path / "b", made_up.results(), made_up.gallery(made_up.results()))
    for name in NAMES:
        assert (tmp_path / "a" / name).read_bytes() == (tmp_path / "b" / name).read_bytes()


def test_a_large_suite_with_a_full_gallery_stays_under_10_mb(tmp_path):
    results = made_up.results([f"perturbation_{index}" for index in range(100)])
    for result in results.conditions.values():
        result.per_class = {"ma": {f"class {index}": index / 10 for index in range(100)}}
    gallery = made_up.gallery(results, side=60)
    assert len(gallery.model_dump_json()) > MAX_BYTES
    write(tmp_path, results, gallery)
    assert (tmp_path / "report.html").stat().st_size < 10_000_000


def test_every_file_says_that_a_run_is_partial(tmp_path):
    write(tmp_path, made_up.results(complete=False, samples=50))
    for name in ("report.html", "summary.md", "junit.xml"):
        assert "Partial run: 50 of 200 samples" in (tmp_path / name).read_text()
    rows = csv.DictReader(io.StringIO((tmp_path / "scores.csv").read_text()))
    assert {row["complete"] for row in rows} == {"false"}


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
    outcomes = [
        child for case in suite.iter("testcase") for child in case if child.tag != "system-out"
    ]
    assert [child.tag for child in outcomes] == tags
    assert [child.get("type") for child in outcomes] == statuses[:-1]
    assert all("blur/3" in child.get("message") for child in outcomes)
    assert (
        len({case.get("name") for case in suite.iter("testcase")})
        == int(suite.get("tests"))
        == len(statuses)
    )
    for total, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        assert int(suite.get(total)) == tags.count(tag)


@pytest.mark.parametrize("name", [*made_up.NASTY, "\uffff"])
def test_names_stay_text_in_xml(name):
    (suite,) = ElementTree.fromstring(junit(made_up.results([name], text=name)))
    assert suite.get("name") == printable(name)
    assert suite.find("testcase/failure").text.startswith(f"{printable(prose(name))}/3")


def test_summary_leads_with_failures():
    lines = [line for line in summary(made_up.results()).splitlines() if line]
    assert "failed" in lines[0]
    assert lines[2].startswith("- **failed**: blur/3")
    assert lines[3].startswith("- **inconclusive**: blur/4")
    assert "| fog/5 | 35.0 (33.0 to 37.0) | 29.0 | **+6.0** (+5.0 to +7.0) |" in "".join(lines)


def test_every_summary_says_what_was_not_compared_and_what_was_reused():
    pairing = Pairing(samples=199, added_samples=["new.jpg"])
    results = made_up.results(pairing=pairing)
    (sentence,) = pairing.sentences()
    for text in (summary(results), junit(results).decode(), results._repr_html_()):
        assert "new.jpg" in sentence and "new.jpg" in text
    assert "1,600 reused" in summary(results) and b"1,600 reused" in junit(results)


def test_a_requirement_is_named_in_junit_and_listed_in_the_summary():
    named = {"id": "SR-1", "description": "Sees cars.", "class_name": "car", "slice": "dark"}
    results = made_up.results(gates=[made_up.gate("fog/5", "failed").model_copy(update=named)])
    (case,) = ElementTree.fromstring(junit(results)).iter("testcase")
    assert case.get("name") == "SR-1 fog/5 slice dark class car {max_drop: 3}"
    assert case.find("failure").text.endswith("Requirement: Sees cars.")
    text = summary(results)
    assert "| SR-1: Sees cars. ({max_drop: 3}) | **failed** (1 of 1 check) | 200 |" in text
    assert "Conditions that no gate judges: clean, blur/1" in text and "abc123" in text


def test_slices_and_classes_have_a_table_of_their_own_and_pandas_gets_both():
    results = made_up.results()
    rows = rows_of(results, Breakdown().render)
    found = {(r["condition"], r["slice"], r["class"], r["metric"]): r for r in rows}
    assert [found["fog/5", "car dark", "", "ma"][key] for key in ("value", "samples")] == [
        "26.0",
        "41",
    ]
    assert [found["fog/5", "", "car", "ma"][key] for key in ("value", "count")] == ["60.0", "123"]
    assert len(results.to_pandas(breakdown=True)) == len(rows)
    frame = results.to_pandas()
    assert list(frame.columns) == list(rows_of(results)[0])
    assert (
        frame.dropna(subset="condition").pivot(index="condition", columns="metric")["value"]["ma"][
            "fog/5"
        ]
        == 35
    )


def test_the_members_of_an_ensemble_get_a_table_and_no_chart():
    results = made_up.results(baseline=False)
    results.conditions["fgsm@8"].measures |= {"broken_by.apgd": 0.75, "flag.no_gradient": 0.0}
    text = summary(results)
    assert "| Attack | apgd (%) |" in text and "| fgsm@8 | 75.0 |" in text
    assert "gradient" not in text


def test_a_notebook_shows_the_verdict_and_keeps_names_as_text():
    html = made_up.results([made_up.NASTY[0]], text=made_up.NASTY[1])._repr_html_()
    assert "Failed. Gates: 1 failed" in html and "<table>" in html
    assert "<script" not in html and "<img" not in html and "<style" not in html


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
    assert structure == parsed("p" * len(name))[0]
    assert f"{printable(name)}/5" in texts


def test_summary_mentions_nobody():
    text = summary(made_up.results(text="@team #12"))
    assert "@team" not in text and "#12" not in text
    assert "fgsm@8" in text


def test_a_run_of_null_scores_still_gets_its_reports(tmp_path):
    results = made_up.results(baseline=False)
    for scored in [*results.conditions.values(), *results.scenarios.values()]:
        scored.scores = dict.fromkeys(scored.scores, Estimate(reason="nothing is labelled"))
    write(tmp_path, results)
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
