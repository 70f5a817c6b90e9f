"""A table's other columns, and a table of metadata beside any dataset."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import washboard as wb
from datasets_kit import read
from support import touch


@pytest.fixture
def folder(tmp_path):
    touch(tmp_path, ("a/1.jpg", "a/10.jpg", "a/2.jpg", "b/2.jpg"))
    return tmp_path


def metadata(**section):
    return {sample.id: sample.metadata for sample in read(**section).samples}


def test_other_columns_become_metadata_of_one_type_each(folder):
    (folder / "labels.csv").write_text(
        ";image;angle;speed;camera;time;road;road\n"
        "0;a/1.jpg;1;12,5;01;1479425442982805056;5;x\n"
        "1;a/2.jpg;2;n/a;02;1479425442982805057;A7;\n"
    )
    first, second = read(type="csv", path=folder / "labels.csv", unit=1).samples
    assert first.metadata == {
        "speed": 12.5, "camera": "01", "time": "1479425442982805056", "road": "5", "road.1": "x",
    }  # fmt: skip
    assert (second.metadata["speed"], second.metadata["road.1"], second.group) == (None,) * 3


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("\N{MINUS SIGN}3", -3),
        ("1,250.5", 1250.5),
        ("1.250,5", 1250.5),
        ("1\N{NO-BREAK SPACE}250,5", 1250.5),
        ("#DIV/0!", None),
        ("1,250", "1,250"),
        ("gre\N{COMBINING CIRCUMFLEX ACCENT}le", "grêle"),
    ],
)
def test_cells_as_spreadsheets_write_them(folder, cell, value):
    (folder / "labels.csv").write_text(f"image;angle;x\na/1.jpg;1;{cell}\na/2.jpg;1;7", "utf-8")
    assert metadata(type="csv", path=folder / "labels.csv", unit=1)["a/1.jpg"] == {"x": value}


@pytest.mark.parametrize(
    "names",
    [
        ("a/1.jpg", "a/10.jpg", "a/2.jpg", "b/2.jpg"),
        ("1", "10", "A\\2", "b/2.JPG"),
        ("/home/me/a/1.jpg", "C:\\x\\a\\10.jpg", "x/a/2.jpg", "x/b/2.jpg"),
    ],
)
@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_a_table_of_metadata_joins_by_name_in_any_order(folder, names, suffix):
    names, values = ["unused.jpg", *names[::-1]], [9, 3, 2, 1, 0]
    table = folder / f"weather{suffix}"
    if suffix == ".csv":
        table.write_text("file,rain\n" + "".join(map("{},{}\n".format, names, values)))
    else:
        pq.write_table(pa.table({"file": names, "rain": values}), table)
    found = metadata(type="images", path=folder, metadata=table)
    assert found == {
        name: {"rain": rain}
        for rain, name in enumerate(["a/1.jpg", "a/10.jpg", "a/2.jpg", "b/2.jpg"])
    }


@pytest.mark.parametrize(
    ("names", "words"),
    [
        ("1 10 a/2", r"no row for b/2\.jpg"),
        ("1 10 2", r"row 4: '2' could be a/2\.jpg or b/2\.jpg"),
        ("1 10 a/2 b/2 10", r"row 6: a/10\.jpg already has .*row 3"),
    ],
)
def test_a_table_that_does_not_fit_is_refused(folder, names, words):
    (folder / "m.csv").write_text("image,rain\n" + "".join(f"{n},1\n" for n in names.split()))
    with pytest.raises(wb.InputError, match=words):
        read(type="images", path=folder, metadata=folder / "m.csv")


def test_real_data_has_its_metadata(shared):
    fog = shared / "data/detection/dawn_fog"
    weather = metadata(task="detection", type="voc", path=fog, metadata=fog / "weather.csv")
    for name, row in weather.items():
        assert name.startswith(row["weather"])
    logs = shared / "data/steering"
    first = read(type="udacity_sim", path=logs / "udacity_sim").samples[0]
    assert set(first.metadata) == {"throttle", "brake", "speed"}
    tub = read(type="donkey", path=logs / "donkeycar/tub", unit=1, sequence=False)
    assert isinstance(tub.samples[0].metadata["user/throttle"], float) and not tub.sequence
