"""Each frame of a video meets its own label, and a damaged video is refused."""

import cv2
import numpy as np
import pytest

import washboard as wb
from datasets_kit import read
from washboard.testing import picture


@pytest.fixture
def video(tmp_path):
    """Frame n is a flat grey of 8n."""
    file = tmp_path / "drive.avi"
    writer = cv2.VideoWriter(str(file), cv2.VideoWriter.fourcc(*"FFV1"), 10, (32, 24))
    for index in range(30):
        writer.write(np.full((24, 32, 3), 8 * index, np.uint8))
    writer.release()
    return file


@pytest.mark.parametrize(
    ("text", "keys", "count"),
    [
        ("angle\n" + "".join(f"{8 * i}\n" for i in range(30)), {}, 30),
        ("time,angle\n" + "".join(f"{i},{8 * i}\n" for i in range(30)), {"every": 7}, 5),
        ("frame,angle\n" + "".join(f"{i + 1},{8 * i}\n" for i in range(30)), {}, 30),
        ("frame,angle\n20,160\n3,24\n", {"first_frame": 0}, 2),
    ],
)
def test_each_video_frame_meets_its_own_label(video, text, keys, count):
    table = video.with_suffix(".csv")
    table.write_text(text)
    dataset = {"type": "video", "path": video, "labels": table, "unit": 1} | keys
    suite = {"task": "steering", "dataset": dataset, "model": {"unit": 255}}
    results = wb.run(suite, model=lambda b: b.mean((1, 2, 3)), out=video.parent / "out", workers=3)
    assert results.samples == count and results.score(metric="mae") < 0.01


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("angle\n1\n2\n", "2 rows for the 30 frames"),
        ("frame,angle\n3,1", "from 0 or from 1"),
        ("frame,angle\n0,1\n30,1", "not 30"),
    ],
)
def test_a_table_that_does_not_fit_its_video(video, text, words):
    table = video.with_suffix(".csv")
    table.write_text(text)
    with pytest.raises(wb.InputError, match=words):
        read(type="video", path=video, labels=table, unit=1)


def test_a_video_that_is_cut_short_is_refused(video):
    assert read(type="images", path=video).sequence
    video.write_bytes(video.read_bytes()[:-1500])
    with pytest.raises(wb.InputError, match="cut short"):
        read(type="images", path=video)


@pytest.mark.parametrize(
    ("name", "codec", "gaps"),
    [
        ("uneven.mkv", "ffv1", [1, 1, 5, 1, 3] * 8),
        ("one_pause.mkv", "ffv1", [1] * 20 + [60] + [1] * 19),
        ("uneven.flv", "flv", [1, 1, 5, 1, 3] * 8),
    ],
)
def test_a_changing_frame_rate_is_no_damage(tmp_path, name, codec, gaps):
    import av

    with av.open(tmp_path / name, "w") as container:
        stream = container.add_stream(codec, rate=30, width=32, height=32, pix_fmt="yuv420p")
        for seed, tick in enumerate(np.cumsum(gaps)):
            frame = av.VideoFrame.from_ndarray(picture((32, 32), seed), format="rgb24")
            frame.pts = int(tick)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    assert len(read(type="images", path=tmp_path / name).samples) == 40
    whole = (tmp_path / name).read_bytes()
    third = len(whole) // 3
    holed = [whole[:third] + bytes(third) + whole[2 * third :]] if codec == "ffv1" else []
    for damaged in (whole[: 2 * third], *holed):
        (tmp_path / name).write_bytes(damaged)
        with pytest.raises(wb.InputError, match="cut short"):
            read(type="images", path=tmp_path / name)
