"""Pages that are built from parts, in a browser: a plugin's, the analyses' and a comparison's."""

import itertools

import numpy as np

import washboard as wb
from reports import made_up
from reports.browser_kit import chart, lines
from support import frames, predict, suite
from washboard.reports import page as parts
from washboard_plugins.reports.compare._display import comparison_page
from washboard_plugins.sensitivity.curves import Curve, Sensitivity
from washboard_plugins.sensitivity.report import sensitivity_page

GREY = "rgb(98, 104, 115)"


def test_a_page_of_parts_with_a_look_for_each_of_24_series(opened):
    name, x = made_up.NASTY[2], np.arange(3, dtype=np.float32)
    series = [
        parts.Series(name, x, x * 2, x * 2 - 1, x * 2 + 2, style="points"),
        parts.Series("fit", [0, 1, 2], [0, float("nan"), 4], style="curve"),
    ]
    crowd = [parts.Series(f"s{index}", [index], [index], style="points") for index in range(24)]
    content = [
        parts.Text(name),
        parts.Table(["Name", "Score"], [[name, made_up.around(50)], ["b", None], ["c", x[1]]]),
        parts.Chart("Scatter", "x", "y", series, [parts.Rule("limit", 3)]),
        parts.Chart("t-SNE", "", "", crowd),
        parts.Figures([parts.Figure(made_up.jpeg(0), name)]),
    ]
    with opened(parts.page("Limits", [parts.Section("All", content)])) as page:
        cells = page.locator("td").all_text_contents()
        assert cells == [name, "50.0 48.0 to 52.0", "b", "n/a", "c", "1.00"]
        points, fit = lines(page, "Scatter")
        assert (points["error_y"]["arrayminus"], points["error_y"]["array"]) == ([1] * 3, [2] * 3)
        assert fit["y"] == [0, None, 4]
        assert name in page.text_content(".legend")
        assert page.get_attribute("img", "alt") == name

        looks = [line["marker"] for line in lines(page, "t-SNE")]
        assert len({look["color"] for look in looks}) == 24
        assert all(a["symbol"] != b["symbol"] for a, b in itertools.pairwise(looks))
        page.get_by_role("button", name="s17").click()
        assert [line["legendgroup"] for line in lines(page, "t-SNE") if line["opacity"] == 1] == [
            "s17"
        ]


def test_the_analyses_explain_alpha_and_fid_and_a_safe_bar_is_not_orange(opened, tmp_path):
    document = suite(scenarios={"light": ["value_lighter"]})
    objects = {"model": predict, "dataset": frames(8)}
    limits = wb.limits(document, drop=5, budget=0, out=tmp_path, **objects)
    found = limits.limits["value_lighter"]
    with opened((tmp_path / "report.html").read_text(encoding="utf-8")) as page:
        text = page.inner_text("section")
        assert f"up to {found.holds:g} alpha" in text and "50% of the way (alpha 0.5)" in text
        assert "MA Mean accuracy" in text
        assert page.locator(".bar").evaluate("e => getComputedStyle(e).color") == GREY

    distances, slope = list(range(len(found.points))), made_up.around(1)
    measured = {"points": found.points, "fid": distances, "l2": distances, "kept": []}
    curve = Curve(unit="alpha", logarithmic=False, slope=slope, near_slope=slope, **measured)
    flags = {"network": "Inception", "standard": True, "score_only": False, "levels_only": []}
    result = Sensitivity(clean=limits.clean, curves={"value_lighter": curve}, **flags)
    plan = wb.SuiteCommand(suite=document, **objects).plan()
    with opened(sensitivity_page(result, plan.suite)) as page:
        assert "FID Fréchet Inception distance: how far" in page.inner_text("section")


def test_a_page_without_charts_leaves_the_library_out():
    assert len(parts.page("Note", [parts.Section("", [parts.Text("Short.")])])) < 25_000


def test_the_comparison_has_a_verdict_a_chart_by_version_and_no_orange_model(opened):
    comparison = made_up.comparison("<old>", "__proto__", names=["fog"], attacks=())
    comparison.runs["__proto__"].scenarios["single"].scores["ma"] = made_up.around(61)
    with opened(comparison_page(comparison)) as page:
        assert page.inner_text("section p") == (
            "__proto__ is worse than <old> in the scenario single. "
            "There is no clear difference on clean images."
        )
        assert [line["y"] for line in lines(page, "MA by version")] == [[95, 95], [70, 61]]
        ticks = chart(page, "MA by version").locator(".xtick").all_text_contents()
        assert ticks == ["<old>", "__proto__"]
        assert page.locator("table").first.locator("th").all_inner_texts()[2:] == ["AMAI", "mCE"]
        baseline, later = lines(page, "fog")
        assert baseline["hovertext"][-1] == "&lt;old&gt;, fog/5: 35.0 (33.0 to 37.0)"
        assert baseline["line"]["color"] == "#8a8f98"
        red, green, _ = bytes.fromhex(later["line"]["color"][1:])
        assert red < green
