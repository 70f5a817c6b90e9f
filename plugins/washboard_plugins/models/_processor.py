"""A transformers image processor, and the keys that stand for it where a gradient is needed."""

from functools import lru_cache
from typing import Any

import numpy as np
import PIL.Image

import washboard as wb
from washboard import tools
from washboard_plugins.models._published import FILTERS

_WHOLE_IMAGE_FROM = 384  # ConvNeXt's processor crops only below this size
_PROBE_SIZES = ((480, 640), (640, 360), (300, 1000))


class Processor:
    """Calls the library's processor on one frame, and says where the frame lies in the result."""

    def __init__(self, processor: Any, *, grey: bool, masked: bool):
        self._processor, self._grey, self._masked = processor, grey, masked
        self._options = processor.to_dict()
        self._size_keys = _size_keys(self._options)
        self._interpolation = _interpolation(self._options.get("resample"))
        self._view = lru_cache(maxsize=64)(self._new_view)

    def __call__(self, frame: wb.Image) -> tuple[wb.Array, wb.View, dict[str, wb.Array]]:
        size = tools.size_of(frame)
        # An image that the dataset has already brought to size is not resized twice.
        is_sized = size == (self._size_keys.get("height"), self._size_keys.get("width"))
        features = self._features(frame, **({"do_resize": False} if is_sized else {}))
        pixels = features["pixel_values"]
        mask = features.get("pixel_mask", np.ones(pixels.shape[1:])).astype(bool)
        filled = (int(mask[:, 0].sum()), int(mask[0].sum()))
        view = self._view(size, size if is_sized else None, filled, pixels.shape[1:])
        return pixels, view, {"pixel_mask": mask} if self._masked else {}

    def keys(self) -> dict[str, Any]:
        """Return the preprocessing keys that come nearest to it."""
        return self._size_keys | {"interpolation": self._interpolation} | self._colour_keys()

    def fits_colour_keys(self, keys: dict[str, Any]) -> bool:
        """Return whether these keys give what it gives, for a flat colour."""
        red, green, blue = colour = (200, 120, 30)
        luma = 0.299 * red + 0.587 * green + 0.114 * blue
        wanted = {"rgb": colour, "bgr": colour[::-1], "gray": [luma]}[keys.get("color", "rgb")]
        levels = (self._response(colour) * keys["std"] + keys["mean"]) / keys["scale"]
        return bool(np.allclose(levels, wanted, atol=1))

    def fits_size_keys(self) -> bool:
        """Return whether its size keys frame an image as it does, but for rounding to a patch."""
        steps = wb.Preprocessing(**self._size_keys)
        for size in _PROBE_SIZES:
            ours, theirs = steps.view(size), self(np.zeros((*size, 3), np.uint8))[1]
            if not np.allclose([ours.resized, ours.size], [theirs.resized, theirs.size], rtol=0.04):
                return False
        return True

    def _features(self, frame: wb.Image, **options: Any) -> dict[str, wb.Array]:
        image = PIL.Image.fromarray(frame)
        features = self._processor(
            image.convert("L") if self._grey else image, return_tensors="pt", **options
        )
        pixels = features.get("pixel_values")
        if pixels is None or pixels.ndim != 4 or len(pixels) != 1:
            raise wb.InputError(
                f"the {type(self._processor).__name__} does not give one picture for each image. "
                "Call the model in a function of yours, with `type: callable` and `input: pil`."
            )
        names = features.keys() & {"pixel_values", "pixel_mask"}
        return {name: features[name][0].numpy() for name in names}

    def _new_view(
        self, frame: wb.Size, resized: wb.Size | None, filled: wb.Size, size: wb.Size
    ) -> wb.View:
        resized = resized or self._before_the_crop(frame) or filled
        # Padding goes to the right and the bottom. A centre crop rounds towards the top left.
        top, left = (int((whole - side) / 2) for whole, side in zip(filled, resized, strict=True))
        return wb.View(frame, (0, 0), frame, resized, (top, left), size, self._interpolation)

    def _before_the_crop(self, frame: wb.Size) -> wb.Size | None:
        if self._options.get("do_center_crop"):
            blank = np.zeros((*frame, 3), np.uint8)
            return self._features(blank, do_center_crop=False)["pixel_values"].shape[1:]
        if self._options.get("crop_pct"):  # the crop is then a part of its resize
            return wb.Preprocessing(**self._size_keys).view(frame).resized
        return None

    def _colour_keys(self) -> dict[str, Any]:
        """Measure its scale, mean and std, since processors have many options that change them."""
        options = self._options
        scale = options["rescale_factor"] if options.get("do_rescale") else 1
        black, white = self._response((0, 0, 0)), self._response((255, 255, 255))
        std = 255 * scale / (white - black)
        keys = {"scale": scale}
        for name, measured in (("mean", -black * std), ("std", std)):
            stated = np.resize(options.get(f"image_{name}") or 0, len(measured))
            values = stated if np.allclose(stated, measured, atol=1e-5) else measured.round(6)
            if not options.get("do_normalize") and len(set(values)) == 1:
                values = values[:1]
            keys[name] = float(values[0]) if len(values) == 1 else tuple(map(float, values))
        if len(black) == 1:
            keys["color"] = "gray"
        elif options.get("do_flip_channel_order"):
            keys["color"] = "bgr"
        return keys

    def _response(self, colour: tuple[int, int, int]) -> wb.Array:
        """Return the value of each channel for an image of one colour."""
        pixels, view, _ = self(np.full((320, 320, 3), colour, np.uint8))
        rows, columns = view.filled
        return pixels[:, rows.stop // 2, columns.stop // 2].astype(np.float64)


def _interpolation(resample: Any) -> Any:
    """Return the key for a filter that is given by Pillow's number or by torchvision's name."""
    name = PIL.Image.Resampling(resample).name if isinstance(resample, int) else str(resample)
    return next((key for word, key in FILTERS.items() if word in name.lower()), "pillow_linear")


def _size_keys(options: dict[str, Any]) -> dict[str, Any]:
    size = (options.get("size") or {}) if options.get("do_resize") else {}
    crop = options.get("crop_size") if options.get("do_center_crop") else None
    side = size.get("shortest_edge")
    keys: dict[str, Any]
    if side and options.get("crop_pct"):
        keys = {"height": side, "width": side}
        keys["shorter_side"] = int(side / options["crop_pct"]) if side < _WHOLE_IMAGE_FROM else None
    elif side:
        keys = {"shorter_side": side, "longer_side": size.get("longest_edge")}
    elif crop and size.get("height"):
        keys = {"stretch": (size["height"], size["width"])}
    else:
        keys = {"height": size.get("height"), "width": size.get("width")}
    return keys | ({"height": crop["height"], "width": crop["width"]} if crop else {})
