"""Small runs whose every answer the test chooses: each image carries its own number."""

import numpy as np

import washboard as wb

DARKER = "value_darker/1"


def numbered(count, size=8):
    """The number lies in a pattern of black and white pixels, which darkening leaves readable."""
    bits = np.arange(count)[:, None] >> np.arange(16) & 1
    images = np.zeros((count, size, size, 3), np.uint8)
    images[:, :2, :8] = 255 * bits.reshape(-1, 2, 8, 1)
    images[:, -1, -1] = 255
    return list(images)


def answering(clean, darker=None):
    """A model that gives each numbered image its answer, and another once it is darkened."""

    def model(batch):
        numbers = (batch[:, 0, :2, :8].reshape(-1, 16) > 0.5) @ 2 ** np.arange(16)
        tables = [darker if dark else clean for dark in batch[:, 0, -1, -1] < 0.999]
        answers = [table[index % len(table)] for table, index in zip(tables, numbers, strict=True)]
        return answers if isinstance(answers[0], dict) else np.array(answers)

    darker = clean if darker is None else darker
    return model


def run(folder, task, labels, clean, darker=None, *, only=None, columns=None, **keys):
    """`columns` are metadata, `only` are the samples to keep, and `keys` are the suite's."""
    size = 128 if task == "detection" else 8
    images, names = numbered(len(labels), size), {"classes": keys.pop("classes", ["a", "b", "c"])}
    sections = {"unit": "degrees"} if task == "steering" else names
    groups, options = keys.pop("groups", [None] * len(labels)), keys.pop("options", {})
    samples = [
        wb.Sample(
            str(index),
            images[index],
            labels[index],
            group=groups[index],
            metadata={name: column[index] for name, column in (columns or {}).items()},
        )
        for index in (range(len(labels)) if only is None else only)
    ]
    suite = {"task": task, "dataset": sections, "model": sections, **keys}
    if darker is not None:
        suite["scenarios"] = {"dark": [DARKER]}
    model = answering(clean, darker)
    return wb.run(suite, model=model, dataset=samples, out=folder, workers=1, **options)


def scores_for(classes, count=3):
    return np.eye(count)[classes]
