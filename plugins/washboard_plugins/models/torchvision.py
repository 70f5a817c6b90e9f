"""Classifiers, segmenters and detectors from torchvision."""

from inspect import signature
from typing import Any

from pydantic import Field, NonNegativeFloat

import washboard as wb
from washboard import tools
from washboard_plugins.models._files import WeightsPrefix
from washboard_plugins.models._published import FILTERS, described, fetching

_PACKAGES = {"classification": "", "segmentation": ".segmentation", "detection": ".detection"}
# torchvision gives the batch norms of these weights an epsilon of 0, which no file records.
_WITHOUT_EPSILON = {
    "FasterRCNN_ResNet50_FPN_Weights.COCO_V1",
    "KeypointRCNN_ResNet50_FPN_Weights.COCO_V1",
    "MaskRCNN_ResNet50_FPN_Weights.COCO_V1",
    "RetinaNet_ResNet50_FPN_Weights.COCO_V1",
}


class Torchvision(wb.Model):
    """A model from torchvision, with its own preprocessing and classes."""

    name = "torchvision"
    tasks = tuple(_PACKAGES)

    id: str = Field(description="Such as resnet50 or fasterrcnn_resnet50_fpn.")
    version: str = Field("DEFAULT", description="Which published weights, such as IMAGENET1K_V1.")
    weights: wb.ExistingPath | None = Field(None, description="Your own, instead of the published.")
    weights_prefix: WeightsPrefix = None
    args: wb.Arguments = Field({}, description="For the model's builder, such as num_classes.")
    norm_epsilon: NonNegativeFloat | None = Field(
        None, description="The epsilon of its batch norms, which your own `weights` do not record."
    )

    def load(self, task: str, device: str) -> wb.Network:
        from torchvision import models

        known = models.list_models(tools.require(f"torchvision.models{_PACKAGES[task]}"))
        if self.id.lower() not in known:
            hint = tools.suggest(self.id, known)
            raise wb.InputError(f"torchvision has no {task} model '{self.id}'. {hint}")
        versions = models.get_model_weights(self.id).__members__
        if self.version not in versions:
            hint = tools.suggest(self.version, versions)
            raise wb.InputError(f"{self.id} has no version '{self.version}'. {hint}")
        published = versions[self.version]
        module = self._build(models.get_model_builder(self.id), published)
        if self.norm_epsilon is not None:
            _set_epsilon(module, self.norm_epsilon)

        keys: dict[str, Any] = {}
        if task != "detection":  # a detector resizes and normalises for itself
            preset = published.transforms()
            keys = {"shorter_side": preset.resize_size[0], "mean": preset.mean, "std": preset.std}
            keys["interpolation"] = FILTERS[preset.interpolation.value]
        if task == "classification":
            keys["height"] = keys["width"] = preset.crop_size[0]
        if task == "segmentation" and self.output is None:
            module.register_forward_hook(_main_head)
        classes = published.meta["categories"]
        same_head = self.args.get("num_classes", len(classes)) == len(classes)
        return described(self, module, device, keys, classes if same_head else ())

    def _build(self, builder: Any, published: Any) -> Any:
        from washboard_plugins.models._weights import load_weights

        if not self.weights:
            with fetching(self.id):
                # The builder unpickles its download, so first see that it holds only tensors.
                published.get_state_dict(check_hash=True, weights_only=True)
                return builder(weights=published, **self.args)
        if self.id.lower() in {"googlenet", "inception_v3"} and "transform_input" not in self.args:
            raise wb.InputError(
                f"the weights of {self.id} do not say how its input was scaled. Give "
                "`args: {transform_input: true}` if they began as torchvision's, or else false."
            )
        has_backbone = "weights_backbone" in signature(builder).parameters
        no_download = {"weights_backbone": None} if has_backbone else {}
        with fetching(self.id):
            module = builder(weights=None, **no_download | self.args)
        advice = (
            "Give the `args` that built it, such as `num_classes`, and `weights_backbone: DEFAULT` "
            "if it began from a pretrained backbone. If you changed its layers, use `type: torch`."
        )
        keys = load_weights(module, self.weights, self.weights_prefix, advice, ("aux_classifier.",))
        may_lack_epsilon = str(published) in _WITHOUT_EPSILON and self.norm_epsilon is None
        if may_lack_epsilon and self._began_as_published(keys):
            _set_epsilon(module, 0.0)
        return module

    def _began_as_published(self, keys: set[str]) -> bool:
        """Return whether the weights are a detector's published ones, or fine-tuned from them."""
        if "version" in self.model_fields_set:
            return True
        # Their batch norms are frozen, and so count no batches.
        counts_batches = any(key.endswith("num_batches_tracked") for key in keys)
        if counts_batches or self.args.get("weights_backbone") is not None:
            return False
        raise wb.InputError(
            f"the weights of {self.id} do not record the epsilon of their frozen batch norms, which "
            "changes its detections. Give `norm_epsilon: 0` if they began as torchvision's COCO_V1, "
            "or `norm_epsilon: 1e-5` if they began from an ImageNet backbone."
        )


def _set_epsilon(module: Any, epsilon: float) -> None:
    """torch's own batch norm needs an epsilon above 0, so for 0 a frozen one takes its place."""
    from torchvision.ops import FrozenBatchNorm2d

    for name, norm in list(module.named_modules()):
        if not hasattr(norm, "running_var"):
            continue
        if epsilon:
            norm.eps = epsilon
        else:
            frozen = FrozenBatchNorm2d(len(norm.running_var), eps=0.0)
            frozen.load_state_dict(norm.state_dict())
            module.set_submodule(name, frozen)


def _main_head(module: Any, inputs: Any, output: dict[str, Any]) -> Any:
    return output["out"]
