"""Classifiers, segmenters and detectors from Hugging Face's transformers."""

from pydantic import Field

import washboard as wb
from washboard import tools

_AUTO_CLASSES = {
    "classification": "AutoModelForImageClassification",
    "segmentation": "AutoModelForSemanticSegmentation",
    "detection": "AutoModelForObjectDetection",
}


class Transformers(wb.Model):
    """A model from transformers, with its own preprocessing and classes. Runs no remote code."""

    name = "transformers"
    settles = ("classes",)
    tasks = tuple(_AUTO_CLASSES)

    id: str | None = Field(None, description="Its name on the hub, such as microsoft/resnet-50.")
    path: wb.ExistingPath | None = Field(None, description="Or a folder from save_pretrained.")
    revision: str = Field("main", description="A branch, tag or commit on the hub.")

    def load(self, task: str, device: str) -> wb.Network:
        transformers = tools.require("transformers")
        from washboard_plugins.models import _transformers as adapters
        from washboard_plugins.models._published import described, fetching, sized_by_user
        from washboard_plugins.tasks._classes import is_placeholder

        if (self.id is None) == (self.path is None):
            raise wb.InputError(
                "a transformers model needs either `id` or `path`. Give one of them."
            )
        source = self.id or self.path
        options = {"revision": self.revision, "trust_remote_code": False}
        with fetching(source), adapters.quietly():
            processor = transformers.AutoImageProcessor.from_pretrained(source, **options)
            model, report = getattr(transformers, _AUTO_CLASSES[task]).from_pretrained(
                source, weights_only=True, output_loading_info=True, **options
            )
        if missing := report["missing_keys"]:
            raise wb.InputError(
                f"'{source}' has no weights for {tools.abridge(sorted(missing), 3)}, which would be "
                f"random. Use a model that was trained for {task}."
            )
        keys = adapters.preprocessing(processor)
        if not sized_by_user(self) and not adapters.agree(processor, keys):
            raise wb.InputError(
                f"the {type(processor).__name__} of '{source}' does more than resize, crop and "
                "normalise. Give the nearest with `height`, `width` and other such keys."
            )
        names = [name for _, name in sorted(model.config.id2label.items())]
        classes = () if all(map(is_placeholder, names)) else names
        model = model.float()
        module = (
            adapters.Detector(model, processor) if task == "detection" else adapters.Logits(model)
        )
        config = model.config.to_json_string(), processor.to_json_string()
        return described(self, module, device, keys, classes, config)
