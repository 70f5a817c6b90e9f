"""Classifiers from timm."""

import math
from typing import Any

from pydantic import Field

import washboard as wb
from washboard import tools
from washboard_plugins.models._files import WeightsPrefix
from washboard_plugins.models._published import (
    FILTERS,
    described,
    fetching,
    saved_folder,
    sized_by_user,
)
from washboard_plugins.tasks._classes import imagenet


class Timm(wb.Model):
    """A classifier from timm, with its own preprocessing and classes."""

    name = "timm"
    tasks = ("classification",)

    id: str | None = Field(None, description="Such as resnet18.a1_in1k, or hf-hub:owner/name.")
    path: wb.ExistingPath | None = Field(None, description="Or a folder with its config.json.")
    weights: wb.ExistingPath | None = Field(None, description="Your own, instead of the published.")
    weights_prefix: WeightsPrefix = None
    args: wb.Arguments = Field({}, description="For timm.create_model, such as num_classes.")

    @classmethod
    def recognise(cls, source: str) -> dict[str, Any] | None:
        return super().recognise(source) or saved_folder(source, "architecture")

    def load(self, task: str, device: str) -> wb.Network:
        from washboard_plugins.models._weights import load_weights

        timm = tools.require("timm")
        if (self.id is None) == (self.path is None):
            raise wb.InputError("a timm model needs either `id` or `path`. Give one of them.")
        with fetching(self.id or self.path):
            source = self.id or f"local-dir:{self.path}"
            module = timm.create_model(source, pretrained=not self.weights, **self.args)
            stored_args = self._stored_args(source)
        published = module.pretrained_cfg
        same_head = module.num_classes == published["num_classes"]
        if self.weights:
            advice = "Give the `args` that built it, such as `num_classes`."
            load_weights(module, self.weights, self.weights_prefix, advice)
        elif not same_head:
            raise wb.InputError("with another `num_classes` the head is untrained. Give `weights`.")
        classes = published.get("label_names") if same_head else None
        if not classes and module.num_classes == 1000:
            classes = list(imagenet().values())
        elif isinstance(classes, dict):
            by_number = {str(number): name for number, name in classes.items()}
            classes = [by_number.get(str(number), "") for number in range(module.num_classes)]
        keys = self._keys(timm.data.resolve_model_data_config(module))
        if (stored_args | self.args).get("in_chans", published["input_size"][0]) == 1:
            keys |= self._grey_keys(keys)
        config = published["architecture"], stored_args
        return described(self, module, device, keys, classes or (), config)

    def _stored_args(self, source: str) -> dict[str, Any]:
        """The arguments in a config.json, such as `act_layer`, which the weights do not show."""
        from timm.models import _hub, parse_model_name

        scheme, name = parse_model_name(source)
        if scheme == "hf-hub":
            return _hub.load_model_config_from_hf(name)[2]
        return _hub.load_model_config_from_path(name)[2] if scheme == "local-dir" else {}

    def _grey_keys(self, keys: dict[str, Any]) -> dict[str, Any]:
        for name in ("mean", "std"):
            if len(set(keys[name])) > 1 and name not in self.model_fields_set:
                raise wb.InputError(
                    f"this model takes one channel, but its published `{name}` is for three. "
                    "Give the `mean` and `std` that it was trained with."
                )
        return {"color": "gray", "mean": keys["mean"][0], "std": keys["std"][0]}

    def _keys(self, config: dict[str, Any]) -> dict[str, Any]:
        size = self.args.get("img_size", config["input_size"][1:])
        height, width = (size, size) if isinstance(size, int) else size
        keys = {"height": height, "width": width, "mean": config["mean"], "std": config["std"]}
        keys["interpolation"] = FILTERS.get(config["interpolation"])
        before = [math.floor(side / config["crop_pct"]) for side in (height, width)]
        if config["crop_mode"] == "squash":
            keys["stretch"] = before
        else:
            keys["shorter_side"] = before[0]
        is_square_crop = config["crop_mode"] == "center" and height == width
        usual = config["crop_mode"] == "squash" or is_square_crop
        if not (usual and keys["interpolation"]) and not sized_by_user(self):
            raise wb.InputError(
                f"this model's resize ({config['crop_mode']}, {config['interpolation']}, to "
                f"{width}x{height}) has no equivalent here. Give the nearest with `height`, "
                "`width`, and `shorter_side` or `letterbox`."
            )
        return keys | {"interpolation": keys["interpolation"] or "pillow_cubic"}
