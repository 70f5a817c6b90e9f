"""Tables and driving logs as users save them give the clean file's samples, or a clear error."""

import csv
import io
import json

import pytest
from hypothesis import given, settings, strategies as st

import washboard as wb
from datasets_kit import read
from washboard.tools import Column, read_table

EXPECTED = {"007.jpg": 1.5, "1479425442982805056.jpg": -0.25, "café.JPG": 3.0}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "IMG").mkdir()
    for name in [*EXPECTED, "7.jpg", "1479425442982805000.jpg"]:
        (tmp_path / "IMG" / name).touch()
    return tmp_path


def labels(**section):
    return {sample.id: sample.label for sample in read(**section).samples}


def table(folder, text, encoding="utf-8", **keys):
    (folder / "labels.csv").write_bytes(text.encode(encoding))
    return labels(type="csv", path=folder / "labels.csv", images=folder / "IMG", unit=1, **keys)


CLEAN = "image,angle\n007.jpg,1.5\n1479425442982805056.jpg,-0.25\ncafé.JPG,3\n"
FORMS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";").replace("1.5", "1,5").replace("0.25", "0,25"),
    "quoted decimal commas": CLEAN.replace("1.5", '"1,5"').replace("-0.25", '"-0,25"'),
    "excel's sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "title": "Drive of 3 May, left lane\n\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,\n , \n"),
    "trailing commas": CLEAN.replace("\n", ",,\n"),
    "pandas index": "".join(f"{i or ''},{row}\n" for i, row in enumerate(CLEAN.splitlines())),
    "case and spaces": CLEAN.replace("image,angle", " Image , Steering Angle ").replace(
        "g,", "g , "
    ),
    "columns swapped": "".join(",".join(row.split(",")[::-1]) + "\n" for row in CLEAN.splitlines()),
    "no header": CLEAN.removeprefix("image,angle\n"),
    "no header, semicolons": "007.jpg;1,5\n1479425442982805056.jpg;-0,25\ncafé.JPG;3,0",
    "no header, a title": "Drive of 3 May\n\n" + CLEAN.removeprefix("image,angle\n"),
    "no header, sep line": "sep=;\n" + CLEAN.removeprefix("image,angle\n").replace(",", ";"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "a folder in another case": CLEAN.replace("007", "img\\007"),
    "no extensions": CLEAN.replace(".jpg", "").replace(".JPG", ""),
    "windows paths": CLEAN.replace("007", "C:\\Users\\me\\IMG\\007").replace("caf", "IMG\\caf"),
    "another machine's paths": CLEAN.replace("007", "/home/me/IMG/007"),
    "decomposed accent": CLEAN.replace("é.JPG", "e\u0301.jpg"),
    "spaces": CLEAN.replace(",", " "),
    "spaces, no header": CLEAN.removeprefix("image,angle\n").replace(",", "  "),
    "spaces and decimal commas": "007.jpg 1,5\n1479425442982805056.jpg -0,25\ncafé.JPG 3,0",
    "bare decimal commas": CLEAN.replace(",", ", ").replace("1.5", "1,5").replace("0.25", "0,25"),
    "typographic minus": CLEAN.replace("-", "\N{MINUS SIGN}"),
}


@pytest.mark.parametrize("form", FORMS)
def test_table_forms(folder, form):
    assert table(folder, FORMS[form]) == EXPECTED


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_table_encodings(folder, encoding):
    assert table(folder, CLEAN, encoding) == EXPECTED


def test_a_name_that_fits_two_images_is_refused_and_a_folder_is_no_image(folder):
    (folder / "IMG/7").mkdir()
    assert table(folder, "image,angle\n7,1") == {"7.jpg": 1}
    (folder / "IMG/7.png").touch()
    with pytest.raises(wb.InputError, match=r"row 2: '7' could be 7\.jpg or 7\.png"):
        table(folder, "image,angle\n7,1")


def test_columns_by_position(folder):
    text = "".join(f"x,{row},y\n" for row in CLEAN.splitlines()[1:])
    assert table(folder, text, image_column=1, label_column=2) == EXPECTED


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (CLEAN.replace("-0.25", ""), "row 3: the label is missing"),
        (CLEAN.replace("-0.25", "n/a"), "row 3: the label 'n/a'"),
        (CLEAN.replace("-0.25", "nan"), "row 3: the label 'nan'"),
        (CLEAN.replace("-0.25", "-0,25"), "row 3: there are 3 cells"),
        (CLEAN.replace("\n", ",\n").replace("-0.25,", "-0,25"), "row 3: there are 3 cells"),
        (CLEAN.replace("-0.25", '"1,250"'), "row 3: .* decimals or thousands"),
        (CLEAN + "007,2", r"row 5: the id 007\.jpg is repeated from .*row 2"),
        (CLEAN + "8.jpg,2", "row 5: there is no image '8.jpg'"),
        (CLEAN + "other/7.jpg,2", "row 5: there is no image"),
        (CLEAN + "1.47943E+18,2", "row 5: .*spreadsheet has rounded"),
        (CLEAN.replace("angle", "angel"), "no column.*`label_column`"),
        ("image,angle,steering\n7.jpg,1,2", "angle, steering could each"),
        (
            'image,angle,note\n007.jpg,1,ok\n7.jpg,2,"wet\ncafé.JPG,3,\n',
            "below row 2 is never closed",
        ),
        ("007.jpg\n7.jpg,2\n", "no column"),
        (",1\n7.jpg,2\n", "no column"),
        ("name,speed\n7.jpg,2\n", "no column"),
        ("image,angle\n", "no samples"),
        ("", "empty"),
    ],
)
def test_table_faults(folder, text, words):
    with pytest.raises(wb.InputError, match=words):
        table(folder, text)


cells = st.text("ab é,;\t|\"'\n7", min_size=1, max_size=8).map(str.strip).filter(bool)


@settings(derandomize=True, max_examples=80, deadline=None)
@given(
    st.lists(st.tuples(cells, cells), max_size=5),
    st.sampled_from(",;\t"),
    st.sampled_from(["\n", "\r\n"]),
)
def test_whatever_the_csv_module_writes_is_read_back(tmp_path_factory, rows, delimiter, end):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator=end).writerows([("x", "y"), *rows])
    file = tmp_path_factory.getbasetemp() / "any.csv"
    file.write_bytes(text.getvalue().encode())
    found = read_table(file, {name: Column(name, name) for name in "xy"})
    assert [(row.cells["x"], row.cells["y"]) for row in found] == rows


@pytest.mark.parametrize("ending", ["", ",2018-07-01 17:09:49:789"], ids=["2017", "2018"])
def test_sullychen_releases(folder, ending):
    (folder / "IMG/data.txt").write_text(f"7.jpg -1.500000{ending}\r\n007.jpg 20{ending}\r\n\r\n")
    assert labels(type="sullychen", path=folder / "IMG") == {"7.jpg": -1.5, "007.jpg": 20}
    (folder / "IMG/data.txt").write_text(f"7.jpg -1,5{ending}")
    [sample] = read(type="sullychen", path=folder / "IMG").samples
    assert sample.label == -1.5
    assert sample.metadata == ({"timestamp": 1530464989.789} if ending else {})


@pytest.mark.parametrize(
    "header", ["", "center,left,right,steering,throttle,brake,speed\n", "Track 1\nDriver,me\n"]
)
def test_the_simulators_log(folder, header):
    log = folder / "driving_log.csv"
    log.write_text(header + "IMG/7.jpg, IMG/l.jpg, IMG/r.jpg, -0.2, 1, 0, 30\n")
    assert labels(type="udacity_sim", path=folder) == {"7.jpg": -5}
    (folder / "IMG/l.jpg").touch()
    assert labels(type="udacity_sim", path=folder, camera="left") == {"l.jpg": -5}
    assert labels(type="udacity_sim", path=folder, camera={"focal": 9}) == {"7.jpg": -5}
    log.write_text(header + "IMG/7.jpg,IMG/l.jpg,IMG/r.jpg,-0,2,1,0,30,19\n")
    with pytest.raises(wb.InputError, match="decimals with a point"):
        labels(type="udacity_sim", path=folder)


def test_a_tubs_deleted_records_are_left_out(tmp_path):
    (tmp_path / "images").mkdir()
    for index in range(4):
        (tmp_path / f"images/{index}.jpg").touch()
        record = {"_index": index, "cam/image_array": f"{index}.jpg", "user/angle": index / 10}
        with (tmp_path / f"catalog_{index // 2}.catalog").open("a") as catalog:
            print(json.dumps(record), file=catalog)
        (tmp_path / f"images/record_{index}.json").write_text(json.dumps(record))
    catalogs = {"paths": ["catalog_0.catalog", "catalog_1.catalog"], "deleted_indexes": [0, 2]}
    (tmp_path / "manifest.json").write_text("[]\n[]\n{}\n{}\n" + json.dumps(catalogs))
    assert labels(type="donkey", path=tmp_path, unit=10) == {"1.jpg": 1, "3.jpg": 3}
    first = tmp_path / "catalog_0.catalog"  # Donkey never parses a deleted line
    first.write_text(first.read_text().replace('{"_index": 0', "damaged") + "\0" * 9)
    assert labels(type="donkey", path=tmp_path, unit=10) == {"1.jpg": 1, "3.jpg": 3}
    (tmp_path / "images/exclude.json").write_text("[0, 2]")
    assert labels(type="donkey", path=tmp_path / "images", unit=10) == {"1.jpg": 1, "3.jpg": 3}
