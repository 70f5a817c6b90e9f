"""Conditions whose strength is a physical quantity, such as metres of visibility."""

import washboard as wb


class CameraBundle(wb.Bundle):
    """Haze, underexposure, shake, aberration, video compression and frozen frames, in real units."""

    name = "camera"
    members = (
        "haze",
        "underexposure",
        "shake",
        "aberration",
        "video_compression",
        "frozen_frames",
    )
