"""The `darknet` model loader."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field

import washboard as wb
from washboard_plugins.models._files import WeightsPrefix
from washboard_plugins.models._suppression import Suppression
from washboard_plugins.models.darknet._cfg import Cfg, read_cfg
from washboard_plugins.models.darknet._sections import Yolo
from washboard_plugins.models.darknet._suppression import DistanceSuppression


class Darknet(Suppression, wb.Model):
    """A YOLOv3, YOLOv4 or Yolo-Fastest network from its .cfg and .weights, run in torch."""

    name = "darknet"
    known_keys = ("classes",)
    tasks = ("detection",)

    cfg: wb.ExistingPath
    weights: wb.ExistingPath | None = Field(
        description="A .weights or .safetensors file, or null to train from scratch."
    )
    names: wb.Names = Field((), description="The .names file, or a list of the classes.")
    weights_prefix: WeightsPrefix = None
    nms: Literal["cfg", "plain"] = Field(
        "cfg", description="Suppress as the cfg's `nms_kind` says, or by plain IoU."
    )

    @classmethod
    def recognise(cls, source: str) -> dict[str, Any] | None:
        file = Path(source).expanduser().resolve()
        if file.suffix.lower() not in {".cfg", ".weights"}:
            return None
        parts = {"cfg": file.with_suffix(".cfg"), "weights": file.with_suffix(".weights")}
        names = list(file.parent.glob("*.names"))
        if len(names) == 1:
            parts["names"] = names[0]
        return {key: part for key, part in parts.items() if part.exists()}

    def load(self, task: str, device: str) -> wb.Network:
        from washboard_plugins.models.darknet._network import DarknetModule, DarknetNetwork
        from washboard_plugins.models.darknet._weights import load_weights

        size = (self.height, self.width) if self.height and self.width else None
        cfg = read_cfg(self.cfg, size)
        if self.names and len(self.names) != cfg.classes:
            raise wb.InputError(
                f"{self.cfg} has {cfg.classes} classes, but `names` lists {len(self.names)}. "
                "Give the .names file that the network was trained with."
            )
        module = DarknetModule(cfg, self._suppression(cfg))
        if self.weights:
            load_weights(module, self.weights, self.weights_prefix)
        else:
            module.initialise()
        preprocessing = {"height": cfg.size[0], "width": cfg.size[1]}
        if cfg.letterbox:
            preprocessing["letterbox"] = 128
        facts = {"classes": self.names, "clip_boxes": True}
        return DarknetNetwork(module, preprocessing, facts, device=device, self_contained=True)

    def _suppression(self, cfg: Cfg) -> Suppression:
        options = self.model_dump(include=set(Suppression.model_fields))
        # Darknet takes the rule from the last [yolo] layer.
        last = [layer.section for layer in cfg.layers if isinstance(layer.section, Yolo)][-1]
        if self.nms == "plain" or last.distance_exponent is None:
            return Suppression(**options)
        return DistanceSuppression(**options, exponent=last.distance_exponent, size=cfg.size)
