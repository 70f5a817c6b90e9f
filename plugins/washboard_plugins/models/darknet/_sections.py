"""The sections of a Darknet cfg, with Darknet's own defaults."""

from typing import Annotated, Any, ClassVar, Literal, NamedTuple

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveFloat, PositiveInt

import washboard as wb
from washboard import tools


def _items(text: Any) -> Any:
    return text.rstrip(",").split(",") if isinstance(text, str) else text


Activation = Literal["linear", "leaky", "relu", "mish", "swish", "logistic"]
Integers = Annotated[tuple[int, ...], BeforeValidator(_items)]


class Shape(NamedTuple):
    channels: int
    height: int
    width: int

    def __str__(self) -> str:
        return f"{self.width}x{self.height}x{self.channels}"

    def after_window(self, channels: int, size: int, stride: int, padding: int) -> "Shape":
        return Shape(channels, *((side + padding - size) // stride + 1 for side in self[1:]))


class Section(wb.Options):
    unused: ClassVar[frozenset[str]] = frozenset({"stopbackward", "train_only_bn"})
    """Keys that only steer Darknet's own training, and cannot change the output."""

    def sources(self, index: int) -> list[int]:
        """The layers that the one at `index` reads; -1 is the image."""
        return [index - 1]

    def shape(self, *inputs: Shape) -> Shape:
        return inputs[0]


class Net(Section):
    height: PositiveInt
    width: PositiveInt
    channels: int = Field(3, ge=3, le=3)
    letter_box: bool = False


class Convolutional(Section):
    filters: PositiveInt = 1
    size: PositiveInt = 1
    stride: PositiveInt = 1
    groups: PositiveInt = 1
    pad: bool = False
    padding: NonNegativeInt = 0
    batch_normalize: bool = False
    activation: Activation = "logistic"

    @property
    def margin(self) -> int:
        return self.size // 2 if self.pad else self.padding

    def shape(self, *inputs: Shape) -> Shape:
        if inputs[0].channels % self.groups or self.filters % self.groups:
            raise wb.InputError(
                f"groups={self.groups} must divide both the {inputs[0].channels} channels that "
                f"come in and filters={self.filters}."
            )
        return inputs[0].after_window(self.filters, self.size, self.stride, 2 * self.margin)


class Maxpool(Section):
    stride: PositiveInt = 1
    size: PositiveInt | None = None
    padding: NonNegativeInt | None = None

    @property
    def window(self) -> int:
        return self.size or self.stride

    @property
    def margins(self) -> int:
        """Both sides together; an odd pixel goes to the right and the bottom."""
        return self.window - 1 if self.padding is None else self.padding

    def shape(self, *inputs: Shape) -> Shape:
        return inputs[0].after_window(inputs[0].channels, self.window, self.stride, self.margins)


class Upsample(Section):
    stride: PositiveInt = 2

    def shape(self, *inputs: Shape) -> Shape:
        channels, height, width = inputs[0]
        return Shape(channels, height * self.stride, width * self.stride)


class Dropout(Section):
    probability: float = Field(0.2, ge=0, lt=1)


class Route(Section):
    layers: Integers
    groups: PositiveInt = 1
    group_id: NonNegativeInt = 0

    def sources(self, index: int) -> list[int]:
        return _earlier(self.layers, index)

    def shape(self, *inputs: Shape) -> Shape:
        if len({shape[1:] for shape in inputs}) > 1:
            raise wb.InputError(
                f"it joins layers of different sizes ({tools.abridge(inputs)}). "
                "The network's width and height must usually be multiples of 32."
            )
        if self.group_id >= self.groups or any(shape.channels % self.groups for shape in inputs):
            raise wb.InputError("`groups` must divide the channels, and exceed `group_id`.")
        return Shape(sum(shape.channels for shape in inputs) // self.groups, *inputs[0][1:])


class Shortcut(Section):
    layers: Integers = Field(alias="from")
    activation: Activation = "linear"

    def sources(self, index: int) -> list[int]:
        return [index - 1, *_earlier(self.layers, index)]

    def shape(self, *inputs: Shape) -> Shape:
        if len(set(inputs)) > 1:
            raise wb.InputError(f"it adds layers of different shapes ({tools.abridge(inputs)}).")
        return inputs[0]


class Yolo(Section):
    unused = frozenset({"jitter", "resize", "random", "max", "max_delta"})

    classes: PositiveInt = 20
    num: PositiveInt = 1
    anchors: Annotated[tuple[PositiveFloat, ...], BeforeValidator(_items)]
    mask: Integers = ()
    scale_x_y: PositiveFloat = 1
    new_coords: int = Field(0, ge=0, le=0)  # declared so that any other value is refused
    nms_kind: Literal["default", "greedynms", "diounms"] = "default"
    beta_nms: PositiveFloat = 0.6

    ignore_thresh: float = 0.5
    iou_thresh: float = 1
    truth_thresh: float = Field(1, ge=1)  # below 1 it would act, which is not implemented
    iou_loss: Literal["mse", "iou", "giou", "diou", "ciou"] = "mse"
    iou_normalizer: float = 0.75
    obj_normalizer: float = 1
    cls_normalizer: float = 1
    label_smooth_eps: float = 0

    @property
    def distance_exponent(self) -> float | None:
        """The power of the distance that suppression subtracts. `greedynms` ignores `beta_nms`."""
        return {"default": None, "greedynms": 0.6, "diounms": self.beta_nms}[self.nms_kind]

    @property
    def own_anchors(self) -> list[int]:
        return list(self.mask or range(self.num))

    def shape(self, *inputs: Shape) -> Shape:
        if len(self.anchors) != 2 * self.num or not all(0 <= i < self.num for i in self.mask):
            raise wb.InputError(
                f"num={self.num} needs as many pairs of `anchors`, and a `mask` that picks from "
                "them, counting from 0."
            )
        filters = len(self.own_anchors) * (5 + self.classes)
        if inputs[0].channels != filters:
            raise wb.InputError(
                f"with classes={self.classes} the layer before it needs filters={filters}, "
                f"but has {inputs[0].channels}."
            )
        return inputs[0]


def _earlier(layers: tuple[int, ...], index: int) -> list[int]:
    found = [layer + index if layer < 0 else layer for layer in layers]
    if not all(0 <= layer < index for layer in found):
        raise wb.InputError(f"it is layer {index}, and can only read the layers before it.")
    return found


LAYERS: dict[str, type[Section]] = {
    "convolutional": Convolutional,
    "conv": Convolutional,
    "maxpool": Maxpool,
    "max": Maxpool,
    "upsample": Upsample,
    "dropout": Dropout,
    "route": Route,
    "shortcut": Shortcut,
    "yolo": Yolo,
}
