import io
from pathlib import Path

import pytest
from rich.console import Console

from reports import made_up
from washboard.reports.console import show_results, show_table
from washboard.reports.page import Table
from washboard.reports.text import printable
from washboard.results import Estimate
from washboard_plugins.reports.compare._display import show_comparison


def printed(show, what, width=80):
    file = io.StringIO()
    show(Console(file=file, width=width, color_system=None), what)
    return file.getvalue()


def first_words(text, after):
    lines = text[text.index(after) :].splitlines()[1:]
    return [line.split()[0] for line in lines if line.strip()]


def test_a_failing_run_of_117_conditions_fits_one_screen():
    results = made_up.results(
        [f"saturation_{i}" for i in range(23)], (), folder=Path("out"), classes={}
    )
    results.conditions["clean"].slices = {}
    message = "ma under saturation_lighter/5 went from 88.00 to 70.00: a drop of 18.00 (95% interval 12.00 to 24.00), beyond the tolerance of 3."  # noqa: E501
    results.gates = [made_up.gate("clean", "failed").model_copy(update={"message": message})] * 90
    results.scenarios = dict.fromkeys(("single", "combined", "unseen"), results.scenarios["single"])
    text = printed(show_results, results)
    assert len(text.splitlines()) <= 32
    assert max(map(len, text.splitlines())) <= 80
    order = ["FAILED", "88 more", "saturation_0/3", "unseen", "slope", "Floor"]
    order += ["1,600 reused", "report.html"]
    places = [text.index(word) for word in order]
    assert places == sorted(places)


def test_the_weakest_under_an_error_is_the_highest():
    results = made_up.results(metrics={"mae": made_up.ERROR}, baseline=False, class_metric=None)
    results.conditions["blur/1"].scores["mae"] = made_up.around(99)
    results.conditions["fog/4"].scores["mae"] = Estimate(reason="undefined")
    text = printed(show_results, results)
    assert first_words(text, "Weakest")[:3] == ["blur/1", "fog/5", "fgsm@8"]
    assert "lower is better" in text
    assert "1 condition has no score" in text


def test_a_partial_run_says_so_first():
    text = printed(show_results, made_up.results(baseline=False, complete=False, samples=50))
    assert text.splitlines()[1].startswith("Partial run: 50 of 200 samples")


@pytest.mark.parametrize("name", made_up.NASTY)
def test_names_stay_text(name):
    results = made_up.results(["fog", name], text=name, folder=Path(name))
    for text in (
        printed(show_results, results, 400),
        printed(show_comparison, made_up.comparison(name, text=name), 400),
    ):
        assert printable(name) in text
        assert text.replace("\n", "").isprintable()


def test_a_long_reason_is_given_once_under_the_table():
    lone = Estimate(value=50, reason="too few independent samples for an interval")
    lines = printed(show_table, Table(["Name", "A"], [["bus", lone], ["tram", lone]])).splitlines()
    assert [line.split() for line in lines[1:3]] == [
        [name, "50.0", "(note", "1)"] for name in ("bus", "tram")
    ]
    assert lines[3:] == [f"Note 1: {lone.reason}"]


def test_a_narrow_table_loses_intervals_before_values():
    table = Table(["Name", "A", "B"], [["fog", made_up.around(50), made_up.around(70)]])
    assert "(68.0 to 72.0)" in printed(show_table, table)
    row = printed(show_table, table, 36).splitlines()[1]
    assert row.split() == ["fog", "50.0", "(48.0", "to", "52.0)", "70.0"]


def test_comparison_has_the_papers_table_and_the_real_differences():
    text = printed(show_comparison, made_up.comparison())
    rows = [line.split() for line in text.splitlines()]
    assert ["Scenario", "Run", "AMAI", "mCE"] in rows
    assert ["clean", "new", "+0.2", "(-0.8", "to", "+1.2)"] in rows
    assert ["single", "new", "-1.5", "(-3.5", "to", "+0.5)", "n/a"] in [row[:7] for row in rows]
    assert ["clean", "old", "71.5", "(69.5", "to", "73.5)", "none"] in rows
    assert ["single", "old", "71.5", "(69.5", "to", "73.5)", "new"] in rows


def test_a_pass_says_what_it_rules_out_and_the_slices_and_classes_follow():
    results = made_up.results(gates=[made_up.gate("clean", "passed")], verdict="passed")
    text = printed(show_results, results, 120)
    assert "Each pass rules out a drop of more than 1.50 points in MA." in text
    rows = [line.split() for line in text.splitlines()]
    assert next(row for row in rows if row[:2] == ["car", "dark"])[-2:] == ["fog/5", "(26.0)"]
    assert first_words(text, "Labelled")[:2] == ["car", "!"]  # one bus proves nothing
    assert "camera=B" in text


@pytest.mark.parametrize(
    ("clean", "single", "verdict"),
    [
        ([], [], "new cannot be told from old: every difference may be chance."),
        (["new"], ["new"], "new is better than old on clean images and in the scenario single."),
        (
            ["new"],
            ["old"],
            "new is mixed: better than old on clean images, but worse in the scenario single.",
        ),
    ],
)
def test_a_comparison_says_who_won(clean, single, verdict):
    comparison = made_up.comparison()
    for group, winners in (("clean", clean), ("single", single)):
        for rank in comparison.rankings[group]:
            rank.better_than = list({"old", "new"} - {rank.run}) if rank.run in winners else []
    assert printed(show_comparison, comparison, 200).splitlines()[1:3] == [
        verdict,
        "Taken singly, new is clearly worse in 2 conditions. Its largest drop is under blur/3.",
    ]


def test_a_measure_stands_beside_its_target():
    rows = printed(show_results, made_up.results(baseline=False)).splitlines()
    assert next(row for row in rows if "Weakest" in row).split()[-3] == "Target"
    assert next(row for row in rows if "fgsm@8" in row).split()[-2:] == ["8.00", "6.40"]
