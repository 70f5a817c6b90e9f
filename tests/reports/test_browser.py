import numpy as np
import pytest

from reports import made_up
from washboard.gallery import Gallery
from washboard.reports import page as parts
from washboard.reports.comparison import comparison_page
from washboard.reports.run_page import run_page
from washboard.reports.text import printable
from washboard.scoring.results import Estimate

RESULTS = made_up.results()
GALLERY = made_up.gallery(RESULTS)


@pytest.fixture(scope="module")
def report():
    return run_page(RESULTS, GALLERY)


def square(page, condition):
    return page.locator(f'#heat [data-opens="{condition}"]')


def chart(page, title):
    return page.locator(f'.charts figure:has(figcaption:text-is("{title}")) .chart')


def lines(page, title):
    """What plotly was given to draw, without the bands, first series first."""
    return chart(page, title).evaluate("e => e.data.filter(trace => !trace.fill).reverse()")


def pointed_at(page, marker):
    marker.scroll_into_view_if_needed()
    box = marker.bounding_box()
    centre = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.mouse.move(*centre)
    return centre


def test_the_first_screen_answers_three_questions(visit, report):
    page = visit(report, viewport={"width": 1280, "height": 720})
    assert page.locator(".answer").all_inner_texts() == ["Failed", "fog/5", "2 worse, 1 better"]
    assert "blur/3" in page.inner_text("#verdict li >> nth=0")
    assert page.inner_text(".description") == RESULTS.description
    assert page.locator(".cards").evaluate("e => e.getBoundingClientRect().bottom") < 720
    assert page.inner_text("#classes tbody td >> nth=0") == "car"
    assert RESULTS.resampling in page.inner_text("#method")


def test_clicks_and_keys_show_a_condition(visit, report):
    page = visit(report)
    assert page.inner_text("#condition h3") == "fog/5"

    square(page, "fgsm@8").click()
    assert "target eps 8 · effective epsilon 6.40" in page.inner_text("#condition")
    kept, clean = GALLERY.conditions["fgsm@8"], GALLERY.clean
    assert page.locator("#condition img").evaluate_all("all => all.map(e => e.src)") == [
        *(clean["first.jpg"].image, kept.example.image, kept.example.change),
        *(clean["worst.jpg"].image, kept.worst[0].image),
    ]
    page.wait_for_function("() => [...document.images].every(image => image.naturalWidth)")

    for key, condition in (("ArrowLeft", "fgsm@2"), ("ArrowUp", "fog/2"), ("ArrowRight", "fog/3")):
        page.keyboard.press(key)
        assert page.inner_text("#condition h3") == condition
    page.locator('#changed [data-opens="blur/3"]').press("Enter")
    assert "Gate failed" in page.inner_text("#condition")

    page.mouse.click(*pointed_at(page, chart(page, "fog").locator(".point").last))
    page.wait_for_selector('#condition h3:text-is("fog/5")')

    assert page.locator("#gates tbody tr:visible").count() == 3
    page.check("#gates .unfold input")
    assert page.locator("#gates tbody tr:visible").count() == len(RESULTS.gates)


def test_a_link_opens_its_condition(visit, report):
    assert visit(report, "#condition=blur%2F2").inner_text("#condition h3") == "blur/2"


def test_the_heat_map_colours_worse_alike_whichever_way_a_metric_points(visit, report):
    page = visit(report)

    def shown(condition):
        return square(page, condition).inner_text(), square(page, condition).get_attribute("class")

    assert shown("fog/5") == ("35.0", "shade-5")
    page.get_by_role("radio", name="Change").check()
    assert shown("blur/3") == ("-12.0", "shade-5 failed")
    assert shown("fog/5") == ("+6.0", "shade3")
    assert shown("fog/1") == ("+0.2", "shade0")
    page.locator("#conditions").get_by_role("radio", name="MAE").check()
    assert shown("blur/3") == ("+6.00", "shade-5")
    page.get_by_role("radio", name="Score").check()
    assert shown("fog/5") == ("33.0", "shade-5")


def test_curves_hold_the_scores_the_baseline_and_the_floor(visit, report):
    page = visit(report)
    ours, baseline = lines(page, "fog")
    assert (ours["x"], ours["y"]) == ([0, 1, 2, 3, 4, 5], [95, 83, 71, 59, 47, 35])
    assert baseline["y"][-1] == 29
    assert chart(page, "fog").evaluate("e => e.data[0].y.slice(5, 7)") == [33, 37]
    assert chart(page, "fog").evaluate("e => e.layout.shapes[0].y0") == 72
    (attack,) = lines(page, "MA against effective epsilon")
    assert (attack["x"], attack["y"]) == ([0.4, 1.6, 6.4], [88, 82, 58])

    page.check('[name=curves-metric][value="1"]')
    chart(page, "fgsm").locator(".point").first.wait_for()
    assert lines(page, "fog")[0]["y"][-1] == 33


def test_null_scores_leave_gaps_and_give_their_reason(visit):
    results = made_up.results(baseline=False, complete=False)
    results.conditions["fog/3"].scores["ma"] = Estimate(reason="nothing is labelled")
    page = visit(run_page(results, Gallery()))
    assert "partial" in page.title()
    assert lines(page, "fog")[0]["y"][2:5] == [71, None, 47]
    square(page, "fog/3").click()
    assert square(page, "fog/3").inner_text() == "n/a"
    assert "nothing is labelled" in page.inner_text("#condition")


def test_a_run_of_clean_alone(visit):
    results = made_up.results(baseline=False, scenarios={})
    results.conditions = {"clean": results.conditions["clean"]}
    assert visit(run_page(results, GALLERY)).inner_text("#condition h3") == "clean"


def test_dark_on_a_phone_and_light_on_paper(visit, report):
    page = visit(report, viewport={"width": 360, "height": 700}, color_scheme="dark")
    paper = "getComputedStyle(document.body).backgroundColor"
    assert page.evaluate(paper) == "rgb(21, 23, 27)"
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    square(page, "blur/1").click()
    assert 0 <= page.locator("#condition h3").bounding_box()["y"] < 700
    page.emulate_media(media="print")
    assert page.evaluate(paper) == "rgb(255, 255, 255)"


def test_names_stay_text(visit):
    text = " ".join(made_up.NASTY)
    results = made_up.results(made_up.NASTY, text=text)
    page = visit(run_page(results, made_up.gallery(results, [text, "__proto__"])))
    assert page.text_content("h1") == printable(text)
    assert page.text_content(".small .xtitle >> nth=0") == "level"
    assert page.text_content(".ytitle >> nth=0") == f"{printable(text)} (%)"
    assert page.text_content(".xtitle >> nth=0") == printable(text).replace("_", " ")
    for row, name in enumerate(made_up.NASTY):
        page.locator("#heat .scroll tbody tr").nth(row).locator("button").first.click()
        assert page.text_content("#condition h3") == f"{printable(name)}/1"
        drawn = page.locator(".small .chart").nth(row)
        pointed_at(page, drawn.locator(".point").last)
        assert f"{printable(name)}/5: " in drawn.locator(".hovertext").text_content()
    assert page.evaluate("window.hacked") is None
    assert page.locator("img[onerror], a[href=x], .chart a, b:text-is('bold')").count() == 0


def test_a_page_of_parts(visit):
    name, x = made_up.NASTY[2], np.arange(3, dtype=np.float32)
    series = [
        parts.Series(name, x, x * 2, x * 2 - 1, x * 2 + 2, style="points"),
        parts.Series("fit", [0, 1, 2], [0, float("nan"), 4], style="curve"),
    ]
    content = [
        parts.Text(name),
        parts.Notice("Careful."),
        parts.Table(["Name", "Score"], [[name, made_up.around(50)], ["b", None], ["c", x[1]]]),
        parts.Chart("Scatter", "x", "y", series, [parts.Rule("limit", 3)]),
        parts.Figures([parts.Figure(made_up.jpeg(0), name)]),
    ]
    page = visit(parts.page("Limits", [parts.Section("All", content)]))
    assert page.locator("td").all_text_contents() == [
        *(name, "50.0 48.0 to 52.0", "b", "n/a", "c", "1.00")
    ]
    points, fit = lines(page, "Scatter")
    assert (points["error_y"]["arrayminus"], points["error_y"]["array"]) == ([1] * 3, [2] * 3)
    assert fit["y"] == [0, None, 4]
    assert name in page.text_content(".legend")
    assert page.get_attribute("img", "alt") == name


def test_a_page_without_charts_leaves_the_library_out(visit):
    html = parts.page("Note", [parts.Section("", [parts.Text("Short.")])])
    assert len(html) < 20_000
    assert visit(html).inner_text("section") == "Short."


def test_the_comparison_page(visit):
    page = visit(comparison_page(made_up.comparison("<old>", "__proto__")))
    assert page.locator("table").first.locator("th").all_inner_texts()[2:] == ["AMAI", "mCE"]
    assert [line["hovertext"][-1] for line in lines(page, "fog")] == [
        "&lt;old&gt;, fog/5: 35.0 (33.0 to 37.0)",
        "__proto__, fog/5: 35.0 (33.0 to 37.0)",
    ]
