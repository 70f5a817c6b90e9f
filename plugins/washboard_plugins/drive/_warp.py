"""A frame as a camera would see it from another place on a flat road (Bojarski et al., 2016)."""

import math
from dataclasses import replace

import cv2
import numpy as np

import washboard as wb
from washboard_plugins.perturbations.camera._physical import check_focal

_CAMERA_KEYS = ("focal", "height", "horizon")


def check_camera(scene: wb.Scene) -> None:
    """Refuse a camera that is not given, or that cannot have taken this frame of a road."""
    focal, _, horizon = scene.camera.need(*_CAMERA_KEYS, purpose="replay")
    check_focal(focal, scene)
    if horizon >= len(scene.image) - 1:
        raise wb.InputError(
            f"the camera's `horizon` comes to row {horizon:g} of {len(scene.image)}, so no road is "
            "in view. Give its row in the images as they are stored."
        )


def seen_from(scene: wb.Scene, offset: float, heading: float) -> wb.Scene:
    """The scene from `offset` metres further right, turned `heading` radians to the right."""
    if not offset and not heading:
        return scene
    focal, height, horizon = scene.camera.need(*_CAMERA_KEYS, purpose="replay")
    rows, columns = scene.image.shape[:2]
    lens = np.array([[focal, 0, (columns - 1) / 2], [0, focal, horizon], [0, 0, 1]])
    cos, sin = math.cos(heading), math.sin(heading)
    # The sky is infinitely far, so only the turn moves it. The road also shears with the offset.
    sky = np.array([[cos, 0, sin], [0, 1, 0], [-sin, 0, cos]])
    road = np.array([[cos, offset / height, sin], [0, 1, 0], [-sin, 0, cos]])
    split = int(np.clip(math.ceil(horizon), 0, rows))

    def moved(picture: wb.Array, interpolation: int) -> wb.Array:
        result = np.empty_like(picture)
        for rays, top, bottom in ((sky, 0, split), (road, split, rows)):
            if top < bottom:
                to_frame = np.array([[1, 0, 0], [0, 1, top], [0, 0, 1]])
                cv2.warpPerspective(
                    picture,
                    lens @ rays @ np.linalg.inv(lens) @ to_frame,
                    (columns, bottom - top),
                    result[top:bottom],
                    interpolation | cv2.WARP_INVERSE_MAP,
                    cv2.BORDER_REPLICATE,
                )
        return result

    seen, read_depth = replace(scene, image=moved(scene.image, cv2.INTER_LINEAR)), scene.depth
    if callable(read_depth):
        return replace(seen, depth=lambda: moved(read_depth(), cv2.INTER_NEAREST))
    return seen
