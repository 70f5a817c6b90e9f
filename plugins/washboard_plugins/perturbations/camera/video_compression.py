"""A video codec between the camera and the model."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Literal

from pydantic import Field, PositiveInt

import washboard as wb
from washboard import tools

RATE = "bits_per_pixel"
"""The measure that holds the stream's real rate."""
TOLERATED_EXCESS = 1.1


class VideoCompression(wb.Perturbation):
    """H.264 or H.265 at a bit rate, without looking ahead, as for a live stream. It needs PyAV."""

    name = "video_compression"
    levels = (0.2, 0.1, 0.05, 0.02, 0.01)
    strength_range = (0.005, 1)
    logarithmic = True
    unit = "bits per pixel"

    codec: Literal["h264", "h265"] = Field("h264", description="Encoded by x264 or x265.")
    keyframes: PositiveInt = Field(30, description="The frames from one key frame to the next.")

    def describe(self, strength: float) -> str:
        return f"H.{self.codec[1:]} video at {strength:g} bits for each pixel of each frame."

    def check(self, subject: wb.Subject, samples: Sequence[str]) -> None:
        tools.require("av")

    def perturb_clip(self, scenes: Iterator[wb.Scene], strength: float) -> Iterator[wb.Scene]:
        from washboard_plugins.perturbations.camera._codec import through_codec

        for group in _groups(scenes, self.keyframes):
            for scene in group:
                if scene.image.shape != group[0].image.shape:
                    raise wb.InputError(
                        f"{group[0].id} and {scene.id} differ in size, so they cannot be frames of "
                        "one video. Give each clip a group of its own."
                    )
            images, rate = through_codec([scene.pixels() for scene in group], self.codec, strength)
            for scene, image in zip(group, images, strict=True):
                yield replace(scene.showing(image), measures={**scene.measures, RATE: rate})


def _groups(scenes: Iterator[wb.Scene], length: int) -> Iterator[list[wb.Scene]]:
    """The runs of frames that start at a key frame.

    A short remainder joins the last run, because a key frame of its own would use up all its bits.
    """
    group = list(islice(scenes, length))
    while group:
        following = list(islice(scenes, length))
        if len(following) < length:
            group, following = group + following, []
        yield group
        group = following


class BitRateAudit(wb.Audit):
    """Warns where a codec could not get down to the bit rate that was asked of it."""

    name = "bit_rate"

    def findings(self, evidence: wb.Evidence) -> Iterable[str]:
        for condition in evidence.conditions:
            if condition.perturbation != VideoCompression.name:
                continue
            rate = evidence.measures(condition.id).get(RATE, math.nan)
            if rate > TOLERATED_EXCESS * condition.strength:
                yield (
                    f"{condition.id} took {rate:.3g} bits per pixel, not {condition.strength:g}: "
                    "the codec can go no lower on these clips, so the score is for that higher rate."
                )
