"""Parquet tables give the pixels and labels that were put into them."""

import io

import numpy as np
import PIL.Image
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import washboard as wb
from datasets_kit import read
from support import frames

PAIRS = frames(5)
ANGLES = [angle for _, angle in PAIRS]


def png(image):
    file = io.BytesIO()
    PIL.Image.fromarray(image).save(file, "png")
    return file.getvalue()


CELLS = {
    "paths": lambda at, content: f"{at}.png",
    "bytes": lambda at, content: content,
    "struct": lambda at, content: {"bytes": content, "path": None},
    "mixed": lambda at, content: {"bytes": content if at % 2 else None, "path": f"{at}.png"},
}


@pytest.mark.parametrize("form", CELLS)
def test_each_form_of_image(tmp_path, form):
    for at, (image, _) in enumerate(PAIRS):
        (tmp_path / f"{at}.png").write_bytes(png(image))
    cells = [CELLS[form](at, png(image)) for at, (image, _) in enumerate(PAIRS)]
    table = pa.table({"image": cells, "angle": ANGLES, "wet": [True, False, None, True, True]})
    pq.write_table(table[:3], tmp_path / "test-00000-of-00002.parquet", row_group_size=2)
    pq.write_table(table[3:], tmp_path / "test-00001-of-00002.parquet")
    plan = read(type="parquet", path=tmp_path, unit=1)
    assert [sample.label for sample in plan.samples] == ANGLES
    assert [sample.metadata["wet"] for sample in plan.samples[:3]] == ["true", "false", None]
    for at in (4, 0, 2, 1, 3):
        assert np.array_equal(plan.scene(at).image, PAIRS[at][0])


def test_splits_are_never_mixed(tmp_path):
    for split, count in (("train", 3), ("test", 2)):
        table = pa.table({"image": [png(PAIRS[0][0])] * count, "angle": ANGLES[:count]})
        pq.write_table(table, tmp_path / f"{split}-00000-of-00001.parquet")
    with pytest.raises(wb.InputError, match=r"splits test, train\. Set `split`"):
        read(type="parquet", path=tmp_path, unit=1)
    assert len(read(type="parquet", path=tmp_path, split="test", unit=1).samples) == 2


def test_mnist_as_hugging_face_stores_it(shared):
    plan = read(task="classification", type="parquet", path=shared / "data/classification/mnist")
    assert len(plan.samples) == 10_000 and plan.scene(9999).image.shape == (28, 28, 3)
    assert [sample.label for sample in plan.samples[:5]] == [7, 2, 1, 0, 4]


def test_columns_of_any_type_are_metadata_or_passed_over(tmp_path):
    columns = {
        "image": [png(PAIRS[0][0])],
        "angle": [1],
        "speed": pa.array([0.1], pa.float32()),
        "frame_id": [1479425442982805056],
        "road": pa.array(["wet"]).dictionary_encode(),
        "elapsed": pa.array([5], pa.duration("s")),
        "day": pa.array([0], pa.date32()),
        "lidar": [[1.0, 2.0]],
    }
    pq.write_table(pa.table(columns), tmp_path / "a.parquet")
    assert read(type="parquet", path=tmp_path, unit=1).samples[0].metadata == {
        "speed": 0.1, "frame_id": "1479425442982805056", "road": "wet", "elapsed": 5,
        "day": "1970-01-01",
    }  # fmt: skip
    with pytest.raises(wb.InputError, match="'lidar' holds neither paths nor"):
        read(type="parquet", path=tmp_path, unit=1, image_column="lidar")
