"""Encodes a run of frames at a bit rate, and decodes it again."""

import math
import re
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import cast

import av
import cv2

import washboard as wb
from washboard import tools
from washboard_plugins.perturbations.camera.video_compression import TOLERATED_EXCESS

_ENCODERS = {"h264": "libx264", "h265": "libx265"}
_DECODERS = {"h264": "h264", "h265": "hevc"}
# One thread and no processor-specific shortcuts, so that a clip always gives the same stream.
_SETTINGS = {
    "h264": {"x264-params": "threads=1:cpu-independent=1:keyint=infinite:scenecut=0"},
    "h265": {"x265-params": "pools=none:frame-threads=1:keyint=-1:info=0:log-level=none"},
}
_X264_BANNER = re.compile(rb"\x00\x00\x01\x06.*?(?=\x00\x00\x01)", re.DOTALL)
_FINEST, _COARSEST = 1.0, 51.0  # the range of the constant rate factor
_FACTOR_PER_DOUBLING = 6
_TOLERANCE = 0.03
_MOST_TRIALS = 7
_SMALLEST_SIDE = 64


def through_codec(
    images: Sequence[wb.Image], codec: str, bits_per_pixel: float
) -> tuple[list[wb.Image], float]:
    """The decoded frames, and the bits per pixel that their stream really took.

    Where even the coarsest quality takes too many, the stream falls back on a lower resolution.
    """
    height, width = tools.size_of(images[0])
    pixels = len(images) * height * width
    size, sent = bits_per_pixel * pixels / 8, images
    packets = encode_to_size(sent, codec, size)
    while _bytes(packets) > TOLERATED_EXCESS * size and len(sent[0]) > _SMALLEST_SIDE:
        smaller = [math.ceil(0.75 * side) for side in tools.size_of(sent[0])]
        sent = [cv2.resize(image, smaller[::-1], interpolation=cv2.INTER_AREA) for image in images]
        packets = encode_to_size(sent, codec, size)
    rows, columns = tools.size_of(sent[0])
    received = [image[:rows, :columns] for image in _decode(packets, codec)]
    return [cv2.resize(image, (width, height)) for image in received], 8 * _bytes(packets) / pixels


def encode_to_size(images: Sequence[wb.Image], codec: str, size: float) -> list[bytes]:
    """A packet for each frame, which together come nearest to `size` bytes.

    The encoders' own rate control needs seconds to settle, so the quality is searched for instead.
    """
    frames = [_to_frame(image, number) for number, image in enumerate(images)]
    # The first guess suits a road scene: a factor of 28 for a tenth of a bit per pixel.
    rate = 8 * size / (len(frames) * frames[0].width * frames[0].height)
    factor = _in_range(28 - _FACTOR_PER_DOUBLING * math.log2(rate / 0.1))
    streams: dict[float, list[bytes]] = {}
    excesses: dict[float, float] = {}  # in doublings
    while factor not in streams and len(streams) < _MOST_TRIALS:
        streams[factor] = _encode(frames, codec, factor)
        excesses[factor] = math.log2(_bytes(streams[factor]) / size)
        if abs(2 ** excesses[factor] - 1) <= _TOLERANCE:
            break
        factor = _next_factor(excesses)
    return streams[min(excesses, key=lambda tried: abs(excesses[tried]))]


def _next_factor(excesses: dict[float, float]) -> float:
    """Where the line through the last two trials meets the size that is wanted."""
    *earlier, (factor, excess) = excesses.items()
    slope: float = _FACTOR_PER_DOUBLING
    if earlier:
        last_factor, last_excess = earlier[-1]
        if (factor - last_factor) * (last_excess - excess) > 0:
            slope = (factor - last_factor) / (last_excess - excess)
    return _in_range(factor + slope * excess)


def _bytes(packets: Sequence[bytes]) -> int:
    return sum(map(len, packets))


def _in_range(factor: float) -> float:
    return round(min(max(factor, _FINEST), _COARSEST), 2)


def _encode(frames: Sequence[av.VideoFrame], codec: str, factor: float) -> list[bytes]:
    encoder = cast(av.VideoCodecContext, av.CodecContext.create(_ENCODERS[codec], "w"))
    encoder.width, encoder.height, encoder.pix_fmt = frames[0].width, frames[0].height, "yuv420p"
    encoder.time_base, encoder.framerate = Fraction(1, 30), Fraction(30)
    quality = {"crf": str(factor), "preset": "veryfast", "tune": "zerolatency"}
    encoder.options = {**quality, **_SETTINGS[codec]}
    packets = [bytes(packet) for frame in (*frames, None) for packet in encoder.encode(frame)]
    if codec == "h264":  # unlike a camera, x264 writes its version and options into the stream
        packets[0] = _X264_BANNER.sub(b"", packets[0])
    return packets


def _to_frame(image: wb.Image, number: int) -> av.VideoFrame:
    """The codecs need even sides, and x265 at least one whole block."""
    below, beside = (max(_SMALLEST_SIDE - side, side % 2) for side in tools.size_of(image))
    padded: wb.Array = cv2.copyMakeBorder(image, 0, below, 0, beside, cv2.BORDER_REPLICATE)
    frame = av.VideoFrame.from_ndarray(padded, "rgb24").reformat(format="yuv420p")
    frame.pts = number
    return frame


def _decode(packets: Sequence[bytes], codec: str) -> Iterator[wb.Image]:
    decoder = cast(av.VideoCodecContext, av.CodecContext.create(_DECODERS[codec], "r"))
    decoder.thread_count = 1
    for packet in (*map(av.Packet, packets), None):
        for frame in decoder.decode(packet):
            # FFmpeg's own quick conversion darkens the picture by a grey level.
            yield cv2.cvtColor(frame.to_ndarray(), cv2.COLOR_YUV2RGB_I420)
