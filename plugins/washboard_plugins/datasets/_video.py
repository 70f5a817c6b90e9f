"""A video's frames. They are counted off one by one, because seeking can land on a neighbour."""

import threading
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

import washboard as wb
from washboard import tools
from washboard_plugins.datasets import _matroska

_SUFFIXES = (
    ".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".ts", ".flv", ".wmv",
)  # fmt: skip
_MISSING_SHARE = 0.02  # some containers only estimate their length
_MOST_HOLES = 2  # so few long gaps between frames are damage, not a changing rate


class _Player(threading.local):
    """Each thread's place in the video that it last read."""

    key: object = None
    capture: cv2.VideoCapture
    next = 0


_player = _Player()


@dataclass(frozen=True)
class Frame:
    video: Path
    index: int

    def __call__(self) -> wb.Image:
        key = self.video, self.video.stat().st_mtime_ns
        if _player.key != key or _player.next > self.index:
            _player.key, _player.capture, _player.next = key, _open(self.video), 0
        while _player.next <= self.index:
            _player.next += 1
            _player.capture.grab()
        found, bgr = _player.capture.retrieve()
        if not found:
            raise wb.InputError(f"{self.video}: cannot read frame {self.index}. Replace the file.")
        return cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB)

    def sample(self, row: tools.Row | None = None) -> wb.Sample:
        name = f"{self.index:06d}"
        if row is None:
            return wb.Sample(name, self, place=f"{self.video}, frame {self.index}")
        label, group = row.cells["label"], row.cells.get("group")
        return wb.Sample(name, self, label, group, row.place, row.metadata)


def is_video(path: Path) -> bool:
    return path.suffix.lower() in _SUFFIXES


def frames_of(video: Path) -> list[Frame]:
    capture, times = _open(video), []
    while capture.grab():
        times.append(capture.get(cv2.CAP_PROP_POS_MSEC) / 1000)
    stated = int(capture.get(cv2.CAP_PROP_FRAME_COUNT))
    seems_short = len(times) + 1 < stated * (1 - _MISSING_SHARE)
    if seems_short and not _is_only_uneven(video, times, stated / capture.get(cv2.CAP_PROP_FPS)):
        raise wb.InputError(
            f"{video}: only {len(times)} of its {stated} frames can be read, so it is cut short or "
            "damaged. Replace it, or copy what is left: ffmpeg -i IN -c copy OUT."
        )
    return [Frame(video, index) for index in range(len(times))]


def _is_only_uneven(video: Path, times: list[float], seconds: float) -> bool:
    """Where the frame rate varies, a count that is worked out from the duration is too high."""
    if _matroska.is_matroska(video):
        return _matroska.is_whole(video)
    gaps = np.diff(times)
    long_gaps = gaps[gaps > 1.5 * gaps.min(initial=np.inf)]
    if len(long_gaps) <= _MOST_HOLES:
        return False
    return times[-1] - times[0] + long_gaps.max() >= seconds * (1 - _MISSING_SHARE)


def _open(video: Path) -> cv2.VideoCapture:
    capture = cv2.VideoCapture(str(video), cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
    if not capture.isOpened():
        raise wb.InputError(f"{video}: cannot read this as a video. Convert it to MP4 or MKV.")
    return capture
