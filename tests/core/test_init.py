import pytest
import yaml

import washboard as wb

DARKNET = "data/detection/darknet/yolo-fastest-1.1.cfg"
ONNX = "models/pilotnet.onnx"
DEGREES = ["model.unit=degrees"]


@pytest.mark.parametrize(
    ("model", "dataset", "answers", "expected"),
    [
        (ONNX, "steering/udacity_sim", DEGREES, ("steering", "onnx", "udacity_sim", 100)),
        (ONNX, "steering/sullychen/driving_dataset", DEGREES, ("steering", "onnx", "sullychen", 9)),
        (
            ONNX,
            "steering/donkeycar/tub",
            [*DEGREES, "dataset.unit=16"],
            ("steering", "onnx", "donkey", 100),
        ),
        (
            "models/nets.py:PilotNet",
            "steering/udacity_ch2/val.csv",
            ["task=steering", *DEGREES, "dataset.unit=radians"],
            ("steering", "torch", "csv", 100),
        ),
        (DARKNET, "detection/voc", [], ("detection", "darknet", "voc", 20)),
        (DARKNET, "detection/kitti", [], ("detection", "darknet", "kitti", 4)),
        (
            DARKNET,
            "detection/coco128",
            ["dataset.split=train"],
            ("detection", "darknet", "yolo", 128),
        ),
        (
            DARKNET,
            "detection/coco128/annotations/instances_train2017.json",
            [],
            ("detection", "darknet", "coco", 128),
        ),
        (DARKNET, "detection/voc/JPEGImages", [], ("detection", "darknet", "images", 20)),
        (
            "models/nets.py:RoadSegmenter",
            "segmentation/CamVid/val",
            ["dataset.classes=[a, b, c, d, e, f, g, h, i, j, no]", "dataset.ignore=11"],
            ("segmentation", "torch", "masks", 21),
        ),
        ("timm:resnet18", "classification", [], ("classification", "timm", "csv", 200)),
    ],
)
def test_real_models_and_datasets_are_recognised(
    shared, tmp_path, model, dataset, answers, expected
):
    source = model if model.startswith("timm:") else shared / model
    file = wb.init(source, shared / "data" / dataset, out=tmp_path / "suite.yaml", set=answers)
    keys, valid = yaml.safe_load(file.read_text()), wb.validate(file)
    assert (valid.task, keys["model"]["type"], keys["dataset"]["type"], valid.samples) == expected


def test_it_asks_for_what_it_cannot_know_and_the_suite_runs(project):
    sources = ["--model", "model.py:predict", "--dataset", "labels.csv"]
    arguments = ["init", *sources, "--out", "new/s.yaml"]
    silent = project.command(*arguments, input="steering\n")
    assert silent.returncode == 2 and "--set dataset.unit=" in silent.stderr
    assert project.command(*arguments, input="steering\ndegrees\ndegrees\n").returncode == 0
    assert "function: '../model.py:predict'" in (project.folder / "new/s.yaml").read_text()
    assert wb.run(project.folder / "new/s.yaml", out=project.folder / "out").score() == 100
    assert "exists" in project.command(*arguments).stderr


def test_it_asks_a_torch_model_for_its_weights_first(project):
    (project.folder / "net.py").write_text("class Net: ...")
    prompts = []

    def ask(prompt):
        prompts.append(prompt)
        return ""

    sources = f"{project.folder / 'net.py'}:Net", project.folder / "labels.csv"
    known = ["task=steering", "dataset.unit=degrees", *DEGREES]
    wb.init(*sources, out=project.folder / "s.yaml", set=known, ask=ask)
    assert prompts[0].startswith("model.weights?")


def test_answers_as_people_type_them_and_a_wrong_one_is_asked_again(project):
    typed = {"model.interpolation": ["bilinear", "area"], "model.mean": ["0.1, 0.2, 0.3"]}
    prompts = []

    def ask(prompt):
        prompts.append(prompt)
        return next((answers.pop(0) for key, answers in typed.items() if f"{key}?" in prompt), "")

    sources = f"{project.folder / 'model.py'}:predict", project.folder / "labels.csv"
    known = ["task=steering", "dataset.unit=degrees", *DEGREES]
    file = wb.init(*sources, out=project.folder / "s.yaml", set=known, ask=ask)
    model = yaml.safe_load(file.read_text())["model"]
    assert (model["interpolation"], model["mean"]) == ("area", [0.1, 0.2, 0.3])
    assert any(prompt.startswith("Input should be 'linear'") for prompt in prompts)
    assert any(prompt.startswith("model.scale?") and "1/255" in prompt for prompt in prompts)

    with pytest.raises(wb.InputError, match=r"--set model\.color"):
        wb.init(*sources, out=project.folder / "t.yaml", set=[*known, "model.color=grey"])
    assert not (project.folder / "t.yaml").exists()
