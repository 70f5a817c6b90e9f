"""A run's page, as a reader uses it in a browser."""

import io

import numpy as np
import pypdf
import pytest

from reports import made_up
from reports.browser_kit import DESKTOP, PHONE, chart, lines
from washboard.gallery import Gallery
from washboard.reports.text import printable
from washboard.results import Estimate
from washboard_plugins.reports._run_page.layout import run_page

RESULTS = made_up.results()
RESULTS.gates += [made_up.gate("fog/1", "passed", -index / 1000) for index in range(106)]
RESULTS.gates[3].id, RESULTS.gates[3].description = "SR-12", "Keeps its lane when out of focus."
GALLERY = made_up.gallery(RESULTS)


@pytest.fixture(scope="module")
def shared_page(opened):
    with opened(run_page(RESULTS, GALLERY)) as page:
        yield page


@pytest.fixture
def page(shared_page):
    """One page serves most tests. Each finds it as it opens."""
    yield shared_page
    shared_page.emulate_media(media="null", color_scheme="null")
    shared_page.set_viewport_size(DESKTOP)
    shared_page.evaluate("location.hash = ''; scrollTo(0, 0)")
    shows(shared_page, "blur/3")


def shows(page, condition):
    page.wait_for_selector(f'#condition h3:text-is("{condition}")', timeout=20_000)


def address(page):
    return page.evaluate("location.hash")


def sources(images):
    return images.evaluate_all("all => all.map(image => image.src)")


def square(page, condition):
    return page.locator(f'#heat [data-opens="{condition}"]')


def pointed_at(page, marker):
    marker.scroll_into_view_if_needed()
    box = marker.bounding_box()
    centre = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.mouse.move(*centre)
    return centre


def test_a_red_gate_leads_with_its_failure_and_the_frames_that_got_worse(page):
    assert page.locator(".answer").all_inner_texts() == ["Failed", "fog/5", "2 worse, 1 better"]
    assert page.inner_text("#verdict li >> nth=0").startswith("SR-12: blur/3")
    (worse,) = GALLERY.closeups[0].pictures
    assert sources(page.locator("#verdict img")) == [worse.baseline.image, worse.image]
    assert page.locator("#verdict img").first.bounding_box()["y"] < DESKTOP["height"] - 200
    assert "--condition blur/3 --order baseline" in page.inner_text("#verdict")
    assert page.inner_text("#condition h3") == "blur/3"  # fog/5 is weaker, but it improved
    assert square(page, "blur/3").inner_text() == "-12.0"


def test_it_opens_in_plain_words_and_explains_each_name_where_it_stands(page):
    opening = page.inner_text("#opening")
    assert "The model failed 1 of 120 checks, and 1 more could not be settled." in opening
    # Five levels of fog from 83 to 35, blur's last two at 71 and 65, and fgsm@8 at 58.
    assert "(always straight) scores 72.0%, and 7 of 13 conditions score worse" in opening
    assert "MA Mean accuracy. Higher is better." in opening
    assert "fog/5 More fog, step 5." in opening
    assert "mCE Mean corruption error." in page.inner_text("#scenarios")
    assert "More blur, step 3." in page.inner_text("#condition")
    assert "1,200 evaluations computed and 1,600 reused" in page.inner_text("#method")


def test_requirements_give_their_evidence_and_claim_no_compliance(page):
    first = page.locator("#requirements tbody tr").first.locator("td").all_inner_texts()
    assert first[0].startswith("SR-12: Keeps its lane when out of focus.")
    assert first[1].startswith("failed") and first[2] == "200" and "fell by 12.0" in first[3]
    text = page.inner_text("#requirements")
    assert "Model hash abc123" in text and "Data hash could not be hashed" in text
    assert "Metrics that no gate judges: MAE. Slices that no gate judges: car dark." in text
    assert "It does not show that the model is safe" in text


def test_slices_and_classes_come_with_their_counts(page):
    row = page.locator("#slices tbody tr").nth(1).locator("td").all_inner_texts()
    assert [cell.split("\n")[0] for cell in (*row[:3], row[-1])] == [
        "car dark",
        "41",
        "86.0",
        "fog/5",
    ]
    assert "camera=B" in page.inner_text("#slices .notice")
    for table in ("#classes table", "#condition table:has-text('suffer most')"):
        rows = page.locator(f"{table} tbody tr").all_inner_texts()
        assert [row.split()[:2] for row in rows] == [["car", "123"], ["bus", "1"]]


def test_clicks_show_a_condition(page):
    square(page, "fgsm@8").click()
    assert "target eps 8, effective epsilon 6.40" in page.inner_text("#condition")
    kept, clean = GALLERY.conditions["fgsm@8"], GALLERY.clean
    assert sources(page.locator("#condition img")) == [
        *(clean["worst.jpg"].image, kept.worst[0].image),
        *(clean["first.jpg"].image, kept.example.image, kept.example.change),
    ]
    page.wait_for_function(
        "() => [...document.querySelectorAll('main img')].every(e => e.naturalWidth)"
    )
    page.locator('#changed [data-opens="blur/3"]').press("Enter")
    assert "Gate failed" in page.inner_text("#condition")
    page.mouse.click(*pointed_at(page, chart(page, "fog").locator(".point").last))
    shows(page, "fog/5")


def test_the_address_follows_the_keys_the_metric_and_the_view_and_back_undoes_them(page):
    square(page, "fgsm@8").click()
    for key, condition in (("ArrowLeft", "fgsm@2"), ("ArrowUp", "fog/2"), ("ArrowRight", "fog/3")):
        page.keyboard.press(key)
        assert address(page) == f"#condition={condition}&metric=ma&view=change"
    page.locator("#conditions").get_by_role("radio", name="MAE").check()
    page.get_by_role("radio", name="Score").check()
    assert address(page) == "#condition=fog/3&metric=mae&view=score"
    assert square(page, "fog/5").inner_text() == "33.0"
    for shown in ("-3.00", "+6.0"):
        page.go_back()
        page.wait_for_selector(f'#heat [data-opens="fog/5"]:text-is("{shown}")')
    assert page.is_checked("[name=curves-metric][value=ma]")
    page.go_back()
    shows(page, "blur/3")


def test_editing_the_address_shows_what_it_names(page):
    page.evaluate("location.hash = 'condition=fgsm%402&metric=mae'")
    shows(page, "fgsm@2")
    assert page.is_checked("[name=heat-metric][value=mae]")
    page.click("#verdict a")
    assert page.inner_text("#condition h3") == "fgsm@2"
    page.evaluate("location.hash = 'condition=fog/9'")
    page.wait_for_selector("#unknown:has-text('no condition \"fog/9\"')")


def test_a_picture_has_a_key_and_can_be_enlarged(page):
    assert page.inner_text("#verdict .key") == "label of worse.jpg"
    small = page.locator("#verdict img").first
    small.click()
    large = page.locator("#enlarged img")
    assert large.bounding_box()["width"] > 2 * small.bounding_box()["width"]
    assert "label of worse.jpg" in page.inner_text("#enlarged")
    page.keyboard.press("ArrowRight")
    assert sources(large) == [GALLERY.closeups[0].pictures[0].image]
    page.keyboard.press("Escape")
    assert not large.is_visible()


def test_the_heat_map_colours_worse_alike_whichever_way_a_metric_points(page):
    def shown(condition):
        return square(page, condition).inner_text(), square(page, condition).get_attribute("class")

    page.get_by_role("radio", name="Score").check()
    assert shown("fog/5") == ("35.0", "shade-5")
    page.get_by_role("radio", name="Change").check()
    assert shown("blur/3") == ("-12.0", "shade-5 failed")
    assert shown("fog/5") == ("+6.0", "shade3")
    assert shown("fog/1") == ("+0.2", "shade0")
    page.locator("#conditions").get_by_role("radio", name="MAE").check()
    assert shown("blur/3") == ("+6.00", "shade-5")
    page.get_by_role("radio", name="Score").check()
    assert shown("fog/5") == ("33.0", "shade-5")


def test_curves_hold_the_scores_the_baseline_and_the_floor(page):
    chart(page, "fgsm").locator(".point").first.wait_for()
    ours, baseline = lines(page, "fog")
    assert (ours["x"], ours["y"]) == ([0, 1, 2, 3, 4, 5], [95, 83, 71, 59, 47, 35])
    assert baseline["y"][-1] == 29
    assert chart(page, "fog").evaluate("e => e.data[0].y.slice(5, 7)") == [33, 37]
    assert chart(page, "fog").evaluate("e => e.layout.shapes[0].y0") == 72
    (attack,) = lines(page, "MA against effective epsilon")
    assert (attack["x"], attack["y"]) == ([0.4, 1.6, 6.4], [88, 82, 58])

    page.check("[name=curves-metric][value=mae]")
    chart(page, "fgsm").locator(".point").first.wait_for()
    assert lines(page, "fog")[0]["y"][-1] == 33


def test_on_a_phone_every_answer_is_on_the_screen(page):
    page.set_viewport_size(PHONE)
    page.emulate_media(color_scheme="dark")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(21, 23, 27)"
    edges = page.locator("td:visible").evaluate_all(
        "all => all.map(e => e.getBoundingClientRect().right)"
    )
    assert len(edges) > 80 and max(edges) <= PHONE["width"]
    assert page.locator(".scroll").evaluate_all(
        "all => all.every(e => e.scrollWidth <= e.clientWidth)"
    )
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    titled = page.locator("#scenarios td").last
    assert titled.evaluate("e => getComputedStyle(e, '::before').content") == '"mCE"'
    square(page, "blur/1").click()
    assert 0 <= page.locator("#condition h3").bounding_box()["y"] < PHONE["height"]


def test_a_pdf_keeps_every_gate_in_type_that_can_be_read(page):
    assert page.locator("#gates tbody tr:visible").count() == 3
    sizes = {}

    def measure(text, transform, text_transform, font, size):
        if text.strip():
            scale = np.hypot(*transform[:2]) * np.hypot(*text_transform[:2])
            sizes[text.strip()] = min(size * scale, sizes.get(text.strip(), np.inf))

    sheets = pypdf.PdfReader(io.BytesIO(page.pdf(format="A4"))).pages
    text = " ".join(sheet.extract_text(visitor_text=measure) for sheet in sheets)
    every_check = " ".join(text[text.index("Every check") :].split())
    assert every_check.count("MA fell by") == len(RESULTS.gates) == 120
    assert any(text.endswith("ective epsilon") for text in sizes if "MA" not in text)  # an axis
    assert min(sizes.values()) >= 7


def test_null_scores_leave_gaps_and_a_link_opens_its_condition(opened):
    results = made_up.results(["fog"], (), baseline=False, complete=False)
    results.conditions["fog/3"].scores["ma"] = Estimate(reason="nothing is labelled")
    with opened(run_page(results, Gallery()), "#condition=fog%2F3") as page:
        assert "partial" in page.title()
        assert lines(page, "fog")[0]["y"][2:5] == [71, None, 47]
        assert square(page, "fog/3").inner_text() == "n/a"
        assert "nothing is labelled" in page.inner_text("#condition")


def test_a_run_of_clean_alone(opened):
    results = made_up.results(baseline=False, scenarios={}, classes={})
    results.conditions = {"clean": results.conditions["clean"]}
    with opened(run_page(results, GALLERY)) as page:
        assert page.inner_text("#condition h3") == "clean"


def test_names_stay_text(opened):
    text, names = " ".join(made_up.NASTY), [*made_up.NASTY[1:3], *made_up.NASTY[-2:]]
    results = made_up.results(names, text=text)
    results.gates[3].id = results.gates[3].description = text
    with opened(run_page(results, made_up.gallery(results, [text, "__proto__"]))) as page:
        assert page.text_content("h1") == printable(text)
        assert page.text_content(".small .xtitle >> nth=0") == "level"
        assert page.text_content(".ytitle >> nth=0") == f"{printable(text)} (%)"
        measure = printable(text).replace("_", " ").replace(".", "")
        assert page.text_content(".xtitle >> nth=0") == measure
        for row, name in enumerate(names):
            page.locator("#heat .scroll tbody tr").nth(row).locator("button").first.click()
            assert page.text_content("#condition h3") == f"{printable(name)}/1"
            drawn = page.locator(".small .chart").nth(row)
            pointed_at(page, drawn.locator(".point").last)
            assert f"{printable(name)}/5: " in drawn.locator(".hovertext").text_content()
        page.locator("#condition img").last.click()
        assert printable(text) in page.text_content("#enlarged .key")
        assert page.evaluate("window.hacked") is None
        assert page.locator("img[onerror], a[href=x], .chart a, b:text-is('bold')").count() == 0
