import csv

import numpy as np
import PIL.Image
import pytest
import torch

import washboard as wb
from washboard_plugins.tasks._classes import imagenet
from washboard_plugins.tasks.classification.folders import Folders
from washboard_plugins.tasks.classification.metrics import Top1, Top5
from washboard_plugins.tasks.classification.task import Classification

PETS = ["cat", "dog", "fish"]
IMAGENET = list(imagenet().values())


def task_of(dataset=(), model=(), class_map=None, **options):
    keys = {"classes": model, "class_map": class_map or {}}
    task = Classification(dataset={"classes": dataset}, model=keys, **options)
    task.check(labelled=True)
    return task


def records(task, scores, labels):
    predictions = task.decode(np.array(scores), [None] * len(scores))
    return wb.Records.from_rows(task, list(map(task.record, predictions, map(task.parse, labels))))


def test_top_k_and_loss_equal_torch():
    scores = torch.randn(200, 12, generator=torch.Generator().manual_seed(0))
    labels = torch.arange(200) % 12
    rows = records(task_of(), scores.numpy(), labels)
    for metric, k in ((Top1(), 1), (Top5(), 5)):
        hits = (scores.topk(k).indices == labels[:, None]).any(1).double() * 100
        np.testing.assert_array_equal(metric.per_sample(rows), hits)
        assert metric.per_class(rows)["class 3"] == pytest.approx(hits[labels == 3].mean().item())
    wanted = torch.nn.functional.cross_entropy(scores, labels, reduction="none")
    torch.testing.assert_close(task_of().loss(scores, labels.tolist(), [None] * 200), wanted)


def test_equal_or_broken_scores_are_not_all_right():
    assert Top1().per_sample(records(task_of(), np.zeros((3, 3)), "012")).tolist() == [100, 0, 0]
    rows = records(task_of(), [[np.nan, 0, 0], [9, np.nan, 0]], "00")
    assert rows["invalid"].all()
    assert not Top5().per_sample(rows).any()


@pytest.mark.parametrize(
    ("keys", "label", "count", "output"),
    [
        ({}, " 2.0", 3, 2),
        ({"dataset": PETS}, "Dog", 3, 1),
        ({"model": PETS}, "DOG", 3, 1),
        ({"dataset": PETS, "model": PETS[::-1]}, "0", 3, 2),
        ({"dataset": ["10", "20", "5"], "model": ["5", "10", "20"]}, "5", 3, 0),
        ({"dataset": ["0", "10", "2"], "model": IMAGENET}, "2", 1000, 2),
        ({"dataset": ["n01440764", "n02102040"], "model": IMAGENET}, "n02102040", 1000, 217),
        ({"dataset": ["n01440764", "n02102040"]}, "n02102040", 1000, 217),
        ({"dataset": ["n01440764", "n02102040"]}, "n02102040", 2, 1),
        ({"model": IMAGENET}, "English springer", 1000, 217),
        ({}, "n02102040", 1000, 217),
        ({"model": PETS, "class_map": {"cat": "pet", "dog": "pet"}}, "pet", 3, 1),
    ],
)
def test_a_label_finds_its_output_and_survives_export(tmp_path, keys, label, count, output):
    task, scores = task_of(**keys), np.eye(count)[[output, (output + 1) % count]]
    assert Top1().per_sample(records(task, scores, [label] * 2)).tolist() == [100, 0]
    task.export(tmp_path, [("a.png", (8, 8), task.parse(label))])
    [row] = csv.DictReader((tmp_path / "labels.csv").read_text().splitlines())
    assert task.parse(row["label"]) == task.parse(label)


@pytest.mark.parametrize(
    ("keys", "label", "count", "message"),
    [
        ({"dataset": PETS}, "cat", 1000, "scores 1000 classes, but the dataset has 3"),
        ({"model": PETS}, "cat", 4, "names 3"),
        ({"dataset": [*PETS, "yak"], "model": PETS}, "cat", 3, "no class for the dataset's yak"),
        ({"dataset": PETS}, "dgo", 3, "Did you mean 'dog'"),
        ({"dataset": PETS}, "3", 3, "from 0 to 2"),
        ({"dataset": IMAGENET}, "crane", 1000, "134, 517"),
        ({}, "3", 3, "from 0 to 2"),
        ({}, "-1", 3, "not a class"),
        ({}, "cat", 3, "Name the model's `classes`"),
        ({}, "0", 1, "a score for each class"),
    ],
)
def test_labels_that_do_not_fit(keys, label, count, message):
    with pytest.raises(wb.InputError, match=message):
        records(task_of(**keys), np.zeros((1, count)), [label])


def test_an_assumed_order_is_reported():
    task = task_of(PETS)
    [finding] = task.findings(records(task, np.eye(3), PETS))
    assert "0 is cat, 1 is dog, 2 is fish" in finding
    named = task_of(PETS, PETS)
    assert not named.findings(records(named, np.eye(3), PETS))
    assert "no better" in named.findings(records(named, np.eye(3)[[1, 2, 0]], PETS))[0]


def test_restricting_to_the_dataset_classes():
    scores = [[2.0, 1, 3]]
    for restrict, caption in ((False, "fish, not cat"), (True, "cat")):
        task = task_of(PETS[:2], PETS, restrict=restrict)
        assert task.caption(0, task.decode(np.array(scores), [None])[0]) == caption
    assert task.loss(torch.tensor(scores), [0], [None]).item() == pytest.approx(np.log1p(1 / np.e))


def test_a_clean_answer_outside_the_dataset_classes_can_be_the_truth():
    task, scores = task_of(PETS[:2], PETS), np.array([0, 0, 1.0])
    rows = wb.Records.from_rows(task, [task.record(scores, task.as_label(scores))])
    assert Top1().per_class(rows) == {"fish": 100}


def test_class_folders(tmp_path):
    for name in ("dog/1.JPG", "cat/old/1.png", ".cache/1.png"):
        (tmp_path / name).parent.mkdir(parents=True)
        PIL.Image.new("RGB", (8, 8)).save(tmp_path / name)
    (tmp_path / "cow").mkdir()
    data = Folders(path=tmp_path).read()
    assert [(sample.id, sample.label) for sample in data.samples] == [
        ("cat/old/1.png", "cat"),
        ("dog/1.JPG", "dog"),
    ]
    assert data.facts == {"classes": ("cat", "cow", "dog")}
    PIL.Image.new("RGB", (8, 8)).save(tmp_path / "loose.png")
    with pytest.raises(wb.InputError, match=r"loose\.png must be in a class's folder"):
        Folders(path=tmp_path).read()


@pytest.mark.parametrize("shape", [(3,), (3, 1)])
def test_a_threshold_reads_one_score_as_two_classes(shape):
    task = Classification(dataset={"classes": PETS[:2]}, model={"threshold": 0.5})
    chances = np.reshape([0.4, 0.6, 0.1], shape)
    assert Top1().per_sample(records(task, chances, "011")).tolist() == [100, 100, 0]
    logits, labels = torch.tensor(chances, dtype=torch.float32), torch.tensor([0.0, 1, 1])
    task = Classification(model={"threshold": 0})
    wanted = torch.nn.BCEWithLogitsLoss(reduction="none")(logits.ravel(), labels)
    torch.testing.assert_close(task.loss(logits, [0, 1, 1], [None] * 3), wanted)
    with pytest.raises(wb.InputError, match="`threshold`"):
        records(task_of(PETS[:2]), chances, "011")
    with pytest.raises(wb.InputError, match="not one score"):
        records(task, np.eye(3), "011")


def test_a_folder_of_splits_is_not_read_as_classes(tmp_path):
    for folder in ("train/cat", "train/dog", "val/cat", "val/dog"):
        (tmp_path / folder).mkdir(parents=True)
        PIL.Image.new("RGB", (4, 4)).save(tmp_path / folder / "a.png")
    assert Folders.recognise(tmp_path) == {"path": tmp_path / "val"}
    with pytest.raises(wb.InputError, match="splits train, val"):
        Folders(path=tmp_path).read()
