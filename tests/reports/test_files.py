"""The files that reports write into a run's folder, and the numbers in them."""

import csv
import io
import os
import subprocess
import sys
from pathlib import Path

import pytest

import washboard as wb
from reports import made_up
from washboard import tools
from washboard.gallery import GALLERY, MAX_BYTES
from washboard.registry import Registry
from washboard.reports.files import chosen_reports, write_reports
from washboard.reports.text import number, printable
from washboard.results import Estimate, Results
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


def test_a_refused_run_withdraws_a_plugins_file(project):
    project.write(scenarios={})
    folder = project.run(plugins=[Listing]).folder
    assert (folder / "listing.txt").exists()
    project.write(scenarios={"typo": ["fogg"]})
    with pytest.raises(wb.InputError, match="fogg"):
        project.run(plugins=[Listing])
    assert not (folder / "listing.txt").exists()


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
    command, environment = [sys.executable, "-c", script, tmp_path / "a"], {"PYTHONHASHSEED": "7"}
    subprocess.run(command, cwd=Path(__file__).parents[1], env=os.environ | environment, check=True)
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
    conditions = frame.dropna(subset="condition")
    assert conditions.pivot(index="condition", columns="metric")["value"]["ma"]["fog/5"] == 35


def test_a_notebook_shows_the_verdict_and_keeps_names_as_text():
    html = made_up.results([made_up.NASTY[0]], text=made_up.NASTY[1])._repr_html_()
    assert "Failed. Gates: 1 failed" in html and "<table>" in html
    assert "<script" not in html and "<img" not in html and "<style" not in html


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
