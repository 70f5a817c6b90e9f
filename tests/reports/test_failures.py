import base64
import csv
import io
import os

import numpy as np
import PIL.Image
import pytest

import washboard as wb
from support import ASCII_LOCALE, MODEL, Project, frames, predict, predictions, suite
from washboard.gallery import GALLERY, Gallery

# In dark frames its error grows with the frame's own angle, so no two frames tie.
WORSE = f"""{MODEL}

def worse(batch):
    return predict(batch) * (1 + 40 * (batch.max((1, 2, 3)) < 0.5))
"""
SLICES = [{"name": "right", "column": "label", "min": 0}]
LABELS = {f"{index:03}.png": angle for index, (_, angle) in enumerate(frames(30))}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project.create(tmp_path_factory.mktemp("failures") / "my project", count=30)
    (project.folder / "model.py").write_text(WORSE)
    project.write(scenarios={"light": ["value_darker/4", "blur/3"]}, slices=SLICES)
    project.run("base")
    worse = f"model.function={project.folder}/model.py:worse"
    project.run("new", baseline=project.folder / "base", set=worse)
    return project


def errors(project, run, condition="value_darker/4"):
    answers = predictions(wb.report(project.folder / run))[condition]
    return {name: abs(answer - LABELS[name]) for name, answer in answers.items()}


def table(folder):
    with (folder / "failures.csv").open() as file:
        return list(csv.DictReader(file))


def test_the_worst_frames_come_first_beside_the_baselines_answer(project, tmp_path):
    found = wb.failures(project.folder / "new", condition="value_darker/4", top=5, out=tmp_path)
    ours, rows = errors(project, "new"), table(tmp_path)
    assert next(iter(rows[0])) == "sample"
    assert [row["sample"] for row in rows] == sorted(ours, key=ours.get, reverse=True)[:5]
    before = predictions(wb.report(project.folder / "base"))["value_darker/4"]
    for picture in found.pictures:
        assert picture.as_recorded
        assert picture.baseline.caption.endswith(f"predicted {before[picture.sample]:+.1f}°")
    jpeg = base64.b64decode(found.pictures[0].image.partition(",")[2])
    assert PIL.Image.open(io.BytesIO(jpeg)).width == 960
    assert (tmp_path / "failures.html").read_text().count("the baseline · label") >= 5


def test_a_slice_a_metric_and_the_loss_against_the_baseline(project, tmp_path):
    options = {"slice": "right", "metric": "mae", "order": "baseline", "top": 99}
    wb.failures(project.folder / "new", condition="value_darker/4", out=tmp_path, **options)
    ours, theirs = errors(project, "new"), errors(project, "base")
    lost = {name: ours[name] - theirs[name] for name in ours if LABELS[name] >= 0}
    expected = sorted((name for name in lost if lost[name] > 0), key=lost.get, reverse=True)
    rows = table(tmp_path)
    assert 3 < len(expected) < 30 and [row["sample"] for row in rows] == expected
    assert float(rows[0]["baseline"]) == pytest.approx(theirs[expected[0]])


def test_a_failed_run_keeps_the_frames_that_got_worse_until_its_baseline_changes(project):
    folder = project.folder / "new"
    closeup = Gallery.of(folder).closeups[0]
    assert (closeup.focus.condition, closeup.focus.order) == ("value_darker/4", "baseline")
    assert all(picture.score < picture.baseline.score for picture in closeup.pictures)
    results = wb.report(folder)
    assert "Worse than the baseline" in (folder / "report.html").read_text()
    results.conditions["value_darker/4"].baseline["ma"].value += 1
    assert not closeup.fits(results)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"condition": "blur/4"}, "no condition 'blur/4'. Did you mean 'blur/3'"),
        ({"condition": "clean", "slice": "rigth"}, "Did you mean 'right'"),
        ({"condition": "clean", "class_name": "car"}, "no class 'car'"),
        ({"condition": "clean", "set": "model.function=model.py:predict"}, "model has changed"),
        ({"condition": "clean", "set": "dataset.path=gone.csv"}, "gone.csv.* with --set"),
    ],
)
def test_what_would_draw_the_wrong_thing_is_refused(
    project, tmp_path, monkeypatch, options, message
):
    monkeypatch.chdir(project.folder)
    with pytest.raises(wb.InputError, match=message):
        wb.failures(project.folder / "new", out=tmp_path, **options)
    assert not list(tmp_path.iterdir())


def test_objects_are_given_again_and_checked(tmp_path):
    data, options = frames(6), {"condition": "clean", "out": tmp_path / "worst"}
    results = wb.run(suite(), model=predict, dataset=data, out=tmp_path / "run")
    with pytest.raises(wb.InputError, match="model= or dataset="):
        wb.failures(results, **options)
    with pytest.raises(wb.InputError, match="samples have changed"):
        wb.failures(results, model=predict, dataset=data[::-1], **options)
    wb.failures(results, model=lambda batch: predict(batch) + 5, dataset=data, **options)
    assert "did not repeat its recorded answer" in (tmp_path / "worst/failures.html").read_text()


def test_a_class_is_ranked_by_its_own_score_and_then_by_its_objects(tmp_path):
    box, other = [10, 10, 40, 40], [50, 10, 80, 40]
    labels = [
        (["car"], [box]),
        (["person"], [box]),
        (["car", "car"], [box, other]),
        (["car"], [other]),
    ]
    image = np.zeros((50, 90, 3), np.uint8)
    data = [
        (image + index, {"boxes": boxes, "labels": names})
        for index, (names, boxes) in enumerate(labels)
    ]

    def model(batch):
        return [{"boxes": np.array([other], float), "scores": [0.9], "labels": [0]} for _ in batch]

    classes = {"classes": ["car", "person"]}
    document = {"task": "detection", "dataset": classes, "model": classes}
    objects = {"model": model, "dataset": data}
    before = wb.run(document, out=tmp_path / "before", **objects)
    results = wb.run(document, out=tmp_path / "run", baseline=before, **objects)
    found = wb.failures(results, condition="clean", class_name="car", out=tmp_path, **objects)
    assert [frame.sample for frame in found.frames] == ["0", "2", "3"]
    assert [picture.baseline.caption for picture in found.pictures] == [
        picture.caption for picture in found.pictures
    ]


def test_damaged_pictures_are_a_clear_error_and_a_run_draws_them_again(tmp_path):
    project = Project.create(tmp_path / "damaged", count=4)
    project.write(scenarios={"né": ["blur/1"]})
    folder = project.run().folder
    whole = (folder / GALLERY).read_text()
    (folder / GALLERY).write_text(whole[:100])
    with pytest.raises(wb.InputError, match=r"pictures.json is damaged. Run the suite"):
        wb.report(folder)
    assert (folder / "summary.md").exists()
    done = project.command(
        "run", "suite.yaml", "--out", "out", "--reuse", env=os.environ | ASCII_LOCALE
    )
    assert (done.returncode, "Traceback" in done.stderr) == (0, False)
    assert r"n\xe9" in done.stdout
    assert (folder / GALLERY).read_text() == whole


def test_one_option_logs_to_mlflow(project, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", (tmp_path / "mlruns").as_uri())
    project.write(scenarios={"light": ["blur@2"]}, slices=SLICES)
    results = project.run(tmp_path / "out", reports=["mlflow"])
    import mlflow

    client = mlflow.MlflowClient()
    (logged,) = client.search_runs(["0"])
    metrics = logged.data.metrics
    assert metrics["conditions/blur at 2/mae"] == results.score("blur@2", "mae")
    assert metrics["scenarios/light/rpc"] == results.score("light", "rpc")
    right = results.conditions["clean"].slices["right"].scores["mae"].value
    assert metrics["conditions/clean/slices/right/mae"] == right
    assert logged.data.tags["washboard.model"] == results.fingerprints["model"]
    assert "washboard/report.html" in [
        file.path for file in client.list_artifacts(logged.info.run_id, "washboard")
    ]
    assert logged.info.status == "FINISHED"
