"""Tiny datasets in which each image spells out its own number, and models that read it."""

import numpy as np

import washboard as wb

SIDE = 16


def image(number):
    """Its number is in the red and green of every pixel. `blue_darker` marks its condition."""
    return np.full((SIDE, SIDE, 3), (number // 256, number % 256, 200), np.uint8)


def numbers(batch):
    red, green = np.rint(batch[:, :2, 0, 0].T * 255).astype(int)
    return 256 * red + green


def darkest(batch):
    """Whether each image is under blue_darker/5."""
    return batch[:, 2, 0, 0] < 0.1


def dataset(count, label, first=0):
    return [
        wb.Sample(f"s{number}", image(number), label and label(number))
        for number in range(first, first + count)
    ]


def run(out, task, data, model, *, model_keys=None, dataset_keys=None, keys=None, **options):
    suite = {
        "task": task,
        "dataset": dataset_keys or {},
        "model": model_keys or {},
        "scenarios": {"blue": [{"type": "blue_darker", "levels": [1, 5]}]},
    } | (keys or {})
    return wb.run(suite, model=model, dataset=data, out=out, progress=False, workers=1, **options)


def digit(number):
    return number * 7 // 3 % 10


def classifier(wrong=lambda number, dark: False):
    """Right, except where `wrong` holds for an image's number and condition."""

    def predict(batch):
        number = numbers(batch)
        return np.eye(10)[(digit(number) + wrong(number, darkest(batch))) % 10]

    return predict


def classify(out, count=60, model=None, *, data=None, **options):
    data = data or dataset(count, digit)
    return run(out, "classification", data, model or classifier(), **options)


def failed(results):
    return {(gate.target, gate.class_name) for gate in results.gates if gate.status == "failed"}
