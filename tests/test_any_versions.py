"""One pass through each dependency. `make lowest` runs it on the lowest declared versions too."""

import json
from pathlib import Path

import pandas as pd
import pytest
import torch

import washboard as wb
from support import frames, predict, suite
from washboard.cli import execute
from washboard.running.describing import condition_prints
from washboard.signature import ConditionPrint

SIGNATURES = Path(__file__).with_name("signatures.json")
SIGNED = ["basic", "combined", "imagenet_c", "driving", "speckle_noise", "spatter", "saturate"]
CLASSES = {"classes": ["a", "b"]}
pytestmark = pytest.mark.filterwarnings("ignore")


def signatures():
    keys = suite(scenarios={"all": SIGNED})
    with wb.SuiteCommand(suite=keys, model=predict, dataset=frames(1)).engine() as engine:
        return condition_prints(engine)


def test_the_conditions_give_the_pixels_that_were_pinned():
    """If a change is meant, write the file again by running this module, and say so in the changelog."""
    pinned, now = json.loads(SIGNATURES.read_text()), signatures()
    differences = {
        name: now[name].difference(ConditionPrint(options={}, pixels={"card": sketch}))
        for name, sketch in pinned.items()
    }
    assert len(pinned) > 150 and all("card" in now[name].pixels for name in pinned)
    assert {name: found for name, found in differences.items() if found} == {}


def test_every_command_gives_its_help(capsys):
    for command in wb.Registry().all(wb.Command):
        assert execute([*command.name.split(), "--help"]) == 0
        assert "--plugin" in capsys.readouterr().out


class Pilot(torch.nn.Linear):
    def forward(self, batch):
        return predict(batch) + self.bias - self.bias.detach()


def test_an_onnx_model_is_gated_compared_and_logged(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    export = {"input_names": ["image"], "dynamic_axes": {"image": {0: "n"}}, "dynamo": False}
    torch.onnx.export(
        Pilot(1, 1), (torch.rand(2, 3, 24, 32),), "pilot.onnx", opset_version=17, **export
    )
    project.write(model={"type": "onnx", "path": "pilot.onnx", "unit": "degrees"})
    assert execute(["baseline", "suite.yaml", "--out", "base.parquet"]) == 0
    run = ["run", "suite.yaml", "--baseline", "base.parquet"]
    assert execute([*run, "--out", "same", "--report", "mlflow"]) == 0
    assert execute([*run, "--out", "worse", "--set", "model.std=3"]) == 1
    assert execute(["compare", "same", "worse", "--out", "both"]) == 0
    assert execute(["failures", "worse", "--condition", "clean", "--out", "failures"]) == 0
    assert len(wb.report("same").to_pandas()) >= 8


def test_a_torch_model_is_attacked_explained_and_trained(project):
    labels = {"type": "csv", "path": "labels.csv", "images": "images", "unit": "degrees"}
    noise = {"type": "albumentations", "transform": "GaussNoise"}
    project.write(scenarios={"single": ["fgsm@8", noise]}, train={"dataset": labels})
    options = {"model": Pilot(1, 1), "dataset": frames(30)[24:]}
    assert project.run(**options).score("fgsm@8", "mae") == pytest.approx(16, abs=1)
    explained = wb.explain(project.suite, out=project.folder / "explained", frames=1, **options)
    assert explained.models[0].maps
    out = project.folder / "trained"
    assert wb.train(project.suite, out=out, steps=2, evaluate=False, **options).log.last.step == 2


def test_a_table_in_memory_is_read_and_a_clip_is_compressed(project):
    table = pd.read_csv(project.folder / "labels.csv")
    table["image"] = [str(project.folder / "images" / name) for name in table["image"]]
    dataset = {"unit": "degrees", "sequence": True, "camera": {"fps": 10}}
    keys = suite(dataset=dataset, scenarios={"a": ["video_compression/1"]}, metrics=["mae"])
    results = wb.run(keys, model=predict, dataset=table, out=project.folder / "out")
    assert results.score() < 0.001 < results.score("video_compression/1")


def test_a_transformers_model_is_loaded(tmp_path):
    import transformers

    config = transformers.ResNetConfig(
        embedding_size=4, hidden_sizes=[4], depths=[1], id2label={0: "a", 1: "b"}
    )
    transformers.ResNetForImageClassification(config).save_pretrained(tmp_path / "model")
    transformers.ConvNextImageProcessor(size={"shortest_edge": 32}).save_pretrained(
        tmp_path / "model"
    )
    model = {"type": "transformers", "id": str(tmp_path / "model")}
    keys = {"task": "classification", "dataset": CLASSES, "model": model}
    image = frames(1)[0][0]
    assert wb.run(keys, dataset=[(image, "a"), (image, "b")], out=tmp_path / "out").score() == 50


if __name__ == "__main__":
    cards = {name: found.pixels["card"] for name, found in signatures().items()}
    SIGNATURES.write_text(json.dumps(cards, separators=(",", ":")) + "\n")
