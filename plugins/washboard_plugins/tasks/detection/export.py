"""Labels as COCO JSON."""

from collections.abc import Iterable, Sequence
from typing import Any

import washboard as wb
from washboard_plugins.tasks.detection.boxes import ANY_CLASS, Objects


def as_coco(labels: Iterable[tuple[str, wb.Size, Objects]], names: Sequence[str]) -> dict[str, Any]:
    """Ignore regions become crowds; one that excuses every class is repeated for each."""
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for image_id, (file, (height, width), objects) in enumerate(labels, 1):
        images.append({"id": image_id, "file_name": file, "height": height, "width": width})
        columns = objects.boxes, objects.classes, objects.areas, objects.ignored
        rows = zip(*(column.tolist() for column in columns), strict=True)
        for (x1, y1, x2, y2), own_class, area, ignored in rows:
            for index in range(len(names)) if own_class == ANY_CLASS else [own_class]:
                annotations.append(
                    {
                        "id": len(annotations) + 1,
                        "image_id": image_id,
                        "category_id": index + 1,
                        "bbox": [x1, y1, x2 - x1, y2 - y1],
                        "area": area,
                        "iscrowd": int(ignored),
                    }
                )
    categories = [{"id": index + 1, "name": name} for index, name in enumerate(names)]
    return {"info": {}, "images": images, "annotations": annotations, "categories": categories}
