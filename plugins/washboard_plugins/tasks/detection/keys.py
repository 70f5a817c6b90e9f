"""The keys that detection adds to a suite's dataset and model."""

from typing import Literal

from pydantic import Field

import washboard as wb
from washboard_plugins.tasks._classes import ClassMap


class DatasetKeys(wb.Options):
    classes: wb.Names = Field((), description="The class names, where the format has none.")
    past_edge: Literal["clip", "keep"] | None = Field(
        None, description="What to do with labelled boxes that reach well outside their image."
    )
    rescale_boxes: bool = Field(
        False, description="Fit the boxes to images that were resized after they were labelled."
    )
    box_format: Literal["xyxy", "xywh", "cxcywh"] | None = Field(
        None, description="What the four numbers of a `bbox` are, in a table or an object."
    )


class ModelKeys(wb.Options):
    init_questions = {"classes": False}

    classes: wb.Names = Field((), description="The name of each label that the model gives.")
    class_map: ClassMap = Field(default_factory=dict)
    clip_boxes: bool = Field(False, description="Cut detections off at the edge of the image.")
