"""A recorded drive along a painted line, and models that drive it."""

import csv

import numpy as np
import PIL.Image
import pytest

MODELS = '''
import numpy as np

def straight(batch):
    return np.zeros(len(batch))

def recorded(batch, angle):
    return angle

def no_answer(batch):
    return np.full(len(batch), np.nan)

def follow(batch):
    """Steers towards the line, with right as positive. It works on arrays and on tensors."""
    road = batch[:, 0, 14:20] ** 4
    towards = sum((column - 31.5) * road[..., column].sum(1) for column in range(64))
    return 3 * towards / (road.sum((1, 2)) + 1e-6)

def follow_last(batch):
    return follow(batch[:, -1])

class Tiring:
    """Follows the line for 10 frames, and then lets go."""

    frames = 0

    def __call__(self, batch):
        self.frames += 1
        return follow(batch) * (self.frames <= 10)

def module():
    import torch

    class Follower(torch.nn.Module):
        def forward(self, batch):
            return follow(batch)

    return Follower()
'''


class Road:
    def __init__(self, folder):
        self.folder = folder
        (folder / "models.py").write_text(MODELS)
        rows, columns = np.indices((32, 64))
        line = np.exp(-(((columns - 31.5) / 2) ** 2)) * (rows > 8)
        self.frame = PIL.Image.fromarray((255 * line).astype(np.uint8)).convert("RGB")

    def suite(self, model, times=None, angle=2.0, dataset=(), drive=(), **keys):
        """The camera always shows the line straight ahead, while the recorded wheels turn."""
        if times is None:
            times = [
                10 * episode + frame / 5 for episode in range(4) for frame in range(20 + episode)
            ]
        with (self.folder / "log.csv").open("w", newline="") as file:
            table = csv.writer(file)
            table.writerow(["image", "label", "clock", "wheel", "kmh"])
            for number, time in enumerate(times):
                image = self.folder / f"{number}.png"
                if not image.exists():
                    self.frame.save(image)
                table.writerow([image.name, angle, time, angle, 36])
        camera = {"focal": 60, "height": 1.5, "horizon": 8, "fps": 5}
        log = {"type": "csv", "path": str(self.folder / "log.csv"), "unit": "degrees"}
        car = {"speed": 10, "time": "clock", "wheelbase": 2.5, "steering_ratio": 4}
        model = {"type": "callable", "function": model} if isinstance(model, str) else dict(model)
        for key in model.keys() & {"function", "factory"}:
            model[key] = f"{self.folder / 'models.py'}:{model[key]}"
        return {
            "task": "steering",
            "dataset": _given(log | {"positive": "right", "camera": camera} | dict(dataset)),
            "model": model | {"unit": "degrees"},
            "drive": _given({"type": "replay"} | car | dict(drive)),
            **keys,
        }


def _given(keys):
    return {key: value for key, value in keys.items() if value is not None}


@pytest.fixture
def road(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Road(tmp_path)
