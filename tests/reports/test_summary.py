"""What summary.md and junit.xml say, and that users' names stay text in them."""

from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from reports import made_up
from washboard.reports.text import printable, prose
from washboard.results import Pairing
from washboard_plugins.reports._junit import junit
from washboard_plugins.reports._markdown import summary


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


def test_the_members_of_an_ensemble_get_a_table_and_no_chart():
    results = made_up.results(baseline=False)
    results.conditions["fgsm@8"].measures |= {"broken_by.apgd": 0.75, "flag.no_gradient": 0.0}
    text = summary(results)
    assert "| Attack | apgd (%) |" in text and "| fgsm@8 | 75.0 |" in text
    assert "gradient" not in text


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
