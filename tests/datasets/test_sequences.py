"""Which frames of a sequence form a clip."""

import numpy as np
import PIL.Image
import pytest

import washboard as wb
from datasets_kit import read
from support import touch


def test_folders_of_frames_can_be_clips(tmp_path):
    touch(tmp_path, ["a/1.jpg", "a/10.jpg", "a/2.jpg", "b/2.jpg"])
    clips = read(type="images", path=tmp_path, sequence=True)
    assert clips.sequence and clips.ids == ["a/1.jpg", "a/2.jpg", "a/10.jpg", "b/2.jpg"]
    assert [sample.group for sample in clips.samples] == ["a", "a", "a", "b"]
    lone = read(type="images", path=tmp_path / "a", sequence=True)
    assert {sample.group for sample in lone.samples} == {None}
    assert not read(type="images", path=tmp_path).sequence


@pytest.mark.parametrize(
    ("names", "column", "cells", "clips"),
    [
        ("a/7 a/9 b/3 b/8", "road", "xxxx", [[0, 1], [2, 3]]),
        ("left/7 right/7 left/9 right/9", "road", "xxxx", [[0, 2], [1, 3]]),
        ("a_01 a_02 b_01 b_02", "road", "xxxx", [[0, 1], [2, 3]]),
        ("5 6 7 8", "Clip_ID", "xxxy", [[0, 1, 2], [3]]),
        ("a/5 a/6 b/7 b/8", "road", "xyyy", [[0, 1], [2, 3]]),
        ("5/rgb 6/rgb 7/rgb 8/rgb", "road", "xxxx", [[0, 1, 2, 3]]),
        ("5 6 7 8", "road", "xxyy", [[0, 1, 2, 3]]),
        ("13_30_58 13_30_59 13_31_00 13_31_01", "road", "xxxx", [[0, 1, 2, 3]]),
    ],
)
def test_a_table_without_groups_is_cut_where_its_clips_plainly_change(
    tmp_path, names, column, cells, clips
):
    files = [f"{name}.png" for name in names.split()]
    touch(tmp_path, files)
    rows = [f"{file},0,{cell}\n" for file, cell in zip(files, cells, strict=True)]
    (tmp_path / "labels.csv").write_text(f"image,angle,{column}\n" + "".join(rows))
    plan = read(type="csv", path=tmp_path / "labels.csv", unit=1, sequence=True)
    assert list(plan.clips.values()) == clips


def test_no_history_runs_from_one_clip_into_the_next(tmp_path):
    rows = ["image,angle"]
    for clip, grey in (("a", 10), ("b", 200)):
        for frame in range(3):
            PIL.Image.new("L", (4, 4), grey).save(tmp_path / f"{clip}_{frame}.png")
            rows.append(f"{clip}_{frame}.png,{grey}")
    (tmp_path / "labels.csv").write_text("\n".join(rows))
    dataset = {"type": "csv", "path": tmp_path / "labels.csv", "unit": 1, "sequence": True}
    suite = {"task": "steering", "dataset": dataset, "model": {"unit": 255, "history": 3}}

    def mean_of_history(batch):
        return np.mean(batch, (1, 2, 3, 4))

    results = wb.run(suite, model=mean_of_history, out=tmp_path / "out")
    assert results.score(metric="mae") < 0.001
