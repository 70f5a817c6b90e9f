import numpy as np
import PIL.Image
import pytest
import yaml

import washboard as wb

# The model steers by the brightness of one patch, a degree for each grey level. The labels are its
# clean answers, so a perturbation that adds k levels costs exactly k degrees of MAE.
CODE = """
import numpy as np
import torch
import washboard as wb


class Patch(torch.nn.Module):
    def __init__(self, top=4, left=20):
        super().__init__()
        self.window = np.s_[:, :, top : top + 8, left : left + 8]
        self.hidden = torch.nn.AdaptiveAvgPool2d(1)
        self.head = torch.nn.Linear(3, 1, bias=False)
        torch.nn.init.constant_(self.head.weight, 85)

    def forward(self, images):
        return self.head(self.hidden(images[self.window]).flatten(1)) - 100


class Lift(wb.Perturbation):
    name = "lift"
    levels = (10, 25, 50)

    def amount(self, strength):
        return round(strength)

    def apply(self, image, strength, rng):
        return (image.astype(int) + self.amount(strength)).clip(0, 255).astype(np.uint8)


class Hump(Lift):
    name = "hump"

    def amount(self, strength):
        return round(np.interp(strength, [0, 10, 20, 40, 50], [0, 20, 0, 0, 40]))


class Sink(Lift):
    name = "sink"

    def amount(self, strength):
        return -round(strength / 10)


class Idle(Lift):
    name = "idle"

    def amount(self, strength):
        return 0


@wb.hookimpl
def washboard_plugins():
    return [Lift, Hump, Sink, Idle]
"""


@pytest.fixture
def project(tmp_path):
    """Writes suites on 12 small frames."""
    folder = tmp_path / "project"
    folder.mkdir()
    (folder / "made_up.py").write_text(CODE)
    rng, rows = np.random.default_rng(0), ["image,label"]
    for index in range(12):
        image = rng.integers(70, 130, (32, 40, 3), np.uint8)
        PIL.Image.fromarray(image).save(folder / f"{index}.png")
        rows.append(f"{index}.png,{image[4:12, 20:28].mean() - 100}")
    (folder / "labels.csv").write_text("\n".join(rows))

    def write(name="suite", **changes):
        keys = {
            "plugins": ["made_up.py"],
            "task": "steering",
            "dataset": {"type": "csv", "path": "labels.csv", "unit": "degrees"},
            "model": {"type": "torch", "factory": "made_up.py:Patch", "unit": "degrees"},
            "scenarios": {"light": ["lift", "hump", "sink"], "fixed": ["combined/1"]},
            "metrics": ["mae"],
        }
        file = folder / f"{name}.yaml"
        file.write_text(yaml.safe_dump(keys | changes, sort_keys=False))
        return file

    return write


@pytest.fixture
def evaluations(monkeypatch):
    """The (condition, sample) of every record that is made from now on."""
    made, rows = [], wb.Engine.rows

    def counting(self, batch):
        made.extend((outcome.condition.id, outcome.sample) for outcome in batch)
        return rows(self, batch)

    monkeypatch.setattr(wb.Engine, "rows", counting)
    return made


@pytest.fixture
def mean_colour(monkeypatch):
    """A feature network whose FID for k added grey levels is 3 k²."""
    import torch

    from washboard_plugins.sensitivity import features

    def made_up(source):
        module = torch.nn.AdaptiveAvgPool2d(1)
        return features.Extractor("mean colour", module, (32, 40), [0] * 3, [1 / 255] * 3)

    monkeypatch.setattr(features, "extractor", made_up)
    yield
    features._lasting_probe.cache_clear()
    features._lasting.close()
