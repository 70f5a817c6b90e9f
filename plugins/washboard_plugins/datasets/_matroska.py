"""Tells whether an MKV or WebM file is whole. It states no count of frames to check against."""

from pathlib import Path
from typing import BinaryIO

_HEADER, _SEGMENT, _CLUSTER = 0x1A45DFA3, 0x18538067, 0x1F43B675


def is_matroska(video: Path) -> bool:
    with video.open("rb") as file:
        return int.from_bytes(file.read(4)) == _HEADER


def is_whole(video: Path) -> bool:
    """Whether its elements (RFC 8794), down to each frame, follow one another to the file's end."""
    end = video.stat().st_size
    with video.open("rb") as file:
        while file.tell() < end:
            name, name_length = _number(file)
            marked_size, length = _number(file)
            if not name_length or not length:
                return False
            marker = 1 << 7 * length
            size = marked_size - marker
            is_open_ended = size == marker - 1  # as a live recorder writes it
            if not is_open_ended and file.tell() + size > end:
                return False
            if name not in (_SEGMENT, _CLUSTER):
                file.seek(size, 1)
    return True


def _number(file: BinaryIO) -> tuple[int, int]:
    """The next number and its length in bytes, which its leading zeros give; 0 if it is damaged."""
    first = file.read(1)
    if first in (b"", b"\0"):
        return 0, 0
    length = 9 - first[0].bit_length()
    return int.from_bytes(first + file.read(length - 1)), length
