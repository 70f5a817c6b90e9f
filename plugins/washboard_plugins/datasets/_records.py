"""What Parquet tables and Python objects share: columns that hold images, boxes and masks."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from pydantic import Field

import washboard as wb
from washboard import tools
from washboard_plugins.datasets.csv import ColumnName, LabelTable
from washboard_plugins.tasks.detection.dialects import BOX_KEYS, LABEL_KEYS

_OTHER_LABELS = ("labels", "objects", "mask", "annotation", "annotations", "segmentation", "y")


class RecordTable(LabelTable):
    """A table whose cells may be more than text."""

    image_column: ColumnName = Field(None, description="A name or a position from 0.")
    labelled: bool = Field(True, description="False for images without labels.")

    def image_name(self, header: Sequence[str], pictures: Sequence[str]) -> str:
        """Name the image column. One of `pictures`, which hold images, wins over `image_id`."""
        column = tools.Column.image(self.image_column)
        if self.image_column is None:
            named = [pictures[at] for at in column.matches(pictures)]
            labels = (*tools.Column.label(None).usual, *_OTHER_LABELS, self.label_column)
            candidates = named or [name for name in pictures if name not in labels]
            if len(candidates) == 1:
                return candidates[0]
        return header[column.position(header) or 0]

    def label_names(self, header: Sequence[str]) -> list[str]:
        """The label's column or, where boxes and their classes have a column each, all of those."""
        if not self.labelled or len(header) == 1:
            return []
        column = tools.Column.label(self.label_column)
        if self.label_column is None:
            if any(name in header for name in BOX_KEYS):
                return [name for name in header if name in LABEL_KEYS]
            if not column.matches(header):
                column = replace(column, usual=_OTHER_LABELS)
            if not column.matches(header):
                raise wb.InputError(
                    f"none of the columns ({tools.abridge(header)}) is the label by its name. Set "
                    "`label_column`, or `labelled: false`."
                )
        return [header[column.position(header) or 0]]


def joined(cells: Mapping[str, Any]) -> Any:
    """The label, from its one cell or from several."""
    return dict(cells) if len(cells) > 1 else next(iter(cells.values()), None)


def class_facts(features: Mapping[str, Any], label_names: Sequence[str]) -> dict[str, Any]:
    """The class names in Hugging Face's description of the label's columns, if it has any."""
    found: dict[str, tuple[str, ...]] = {}
    for name in label_names:
        found |= dict(_class_lists(name, features.get(name)))
    lists = [names for key, names in found.items() if len(found) == 1 or key in LABEL_KEYS]
    return {"classes": lists[0]} if lists else {}


def _class_lists(key: str, feature: Any) -> Iterator[tuple[str, tuple[str, ...]]]:
    for part in feature if isinstance(feature, list) else [feature]:
        if isinstance(part, Mapping) and part.get("_type") == "ClassLabel":
            yield key, tuple(part["names"])
        elif isinstance(part, Mapping):
            for name, inner in part.items():
                yield from _class_lists(key if name == "feature" else name, inner)
