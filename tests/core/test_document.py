"""The YAML reader: its limits, and its messages for what people type."""

import json
from pathlib import Path

import pytest
from hypothesis import given, settings, strategies as st

import washboard as wb
from washboard import tools
from washboard.suite.yaml_reading import parse
from washboard.tools.yaml_writing import as_yaml

FILE = Path("suite.yaml")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('a: 1\npath: "C:\\Users\\me"', "line 2: .*Use single quotes"),
        ("a: 1\nb: [1,\nc: 2\nd: 3", "line 4: .*from line 2"),
        ("a: 'open\nb: 2\n", "from line 1"),
        ("a:\xa01\nb: 2", "line 1: .*no-break space"),
        ("a: 1\nb:\t2", "line 2: .*tab"),
        ("a: 1\nb: \x01", r"line 2: .*U\+0001"),
        ("a: 1\nb: !!int many", "line 2: this is no !!int"),
        ("a: 1\nb: !!python/name:os.getcwd", "line 2: could not determine"),
        ("a: {b: 1,\n  b: 2}", "line 2: the key 'b' is repeated"),
    ],
)
def test_a_slip_is_named_with_its_line(text, message):
    with pytest.raises(wb.InputError, match=message):
        parse(text, FILE)


def nested(depth, inner="x"):
    return "[" * depth + inner + "]" * depth


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (lambda more: nested(31 + more), "32 nested"),
        (lambda more: f"[&a {nested(15)}, {nested(15 + more, '*a')}]", "32 nested"),
        (
            lambda more: f"[&a [{'1,' * 999}], {'*a,' * 198} {'1,' * (999 + more)}]",
            "200,000 values",
        ),
        (lambda more: f"[&a {'x' * 10_000}, {'*a,' * 999} {'x' * more}]", "10,000,000 characters"),
    ],
    ids=["nesting", "nesting by aliases", "values", "characters"],
)
def test_a_limit_is_exact(text, words):
    assert parse(text(0), FILE)
    with pytest.raises(wb.InputError, match=f"line 1: the limit is {words}"):
        parse(text(1), FILE)


words = st.text("abé :#-'\"\\\t07", max_size=6)
numbers = st.integers(-(10**17), 10**17) | st.floats(allow_nan=False, allow_infinity=False)
documents = st.recursive(
    st.none() | st.booleans() | numbers | words,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=3),
    max_leaves=8,
)


@settings(derandomize=True, max_examples=80, deadline=None)
@given(documents, st.sampled_from([None, 2]))
def test_json_means_the_same_as_yaml(document, indent):
    assert parse(json.dumps(document, indent=indent), FILE) == document


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.sampled_from([*"[]{},\n\t'\"?|", ": ", "- ", "  ", "a", "&a ", "*a ", "<<"])))
def test_any_text_is_read_or_refused_with_its_line(pieces):
    try:
        parse("".join(pieces), FILE)
    except wb.InputError as error:
        assert str(error).startswith("suite.yaml, line ")


@pytest.mark.parametrize("text", ["1e3", "-2.5E-3", "1.", "008", "no", "null", "a: b", "é"])
def test_written_text_is_read_back_as_text(text, tmp_path):
    document = {"names": [text, 1e-7, 3]}
    for one_line in (False, True):
        assert parse(as_yaml(document, one_line=one_line), tmp_path) == document


def test_an_empty_file_is_read_in_silence(tmp_path, caplog):
    (tmp_path / "empty.txt").touch()
    assert tools.read_text(tmp_path / "empty.txt") == "" and not caplog.records


def test_repeated_conditions_count_towards_a_limit(project):
    project.write(description=None, scenarios={"a": ["basic"] * 700})
    with pytest.raises(wb.InputError, match="50,000 with repeats"):
        wb.validate(project.suite)
