import json

import pytest

import washboard as wb


def results_of(suite, folder, **options):
    wb.run(suite, out=folder, **options)
    return json.loads((folder / "results.json").read_text())


def test_the_detection_suite_scores_inside_the_expected_bounds(shared, tmp_path):
    plain = ["model.nms=plain"]  # as the reference was made
    conditions = results_of(shared / "suites/detection.yaml", tmp_path, set=plain)["conditions"]
    expected = json.loads((shared / "reference/expected.json").read_text())
    for condition, bounds in expected["suites"]["detection.yaml"]["bounds"].items():
        for metric, (low, high) in bounds.items():
            assert low <= conditions[condition]["scores"][metric]["value"] <= high


def test_a_model_that_detects_nothing_scores_zero_and_the_run_goes_on(data_folder, tmp_path):
    suite = {
        "task": "detection",
        "dataset": {"type": "kitti", "path": str(data_folder / "kitti")},
        "model": {"classes": ["car"]},
        "scenarios": {"warped": [{"type": "distortion", "levels": [2]}]},
    }
    nothing = {"boxes": [], "scores": [], "labels": []}
    results = results_of(suite, tmp_path, model=lambda batch: [nothing] * len(batch))
    assert [one["scores"]["map"]["value"] for one in results["conditions"].values()] == [0, 0]
    assert "Pedestrian (6)" in json.dumps(results)


def test_a_box_outside_its_image_names_the_label_file(data_folder, trained, tmp_path):
    (tmp_path / "000001.txt").write_text("Car 0 0 0 1200 100 1400 200")
    images = data_folder / "kitti/training/image_2"
    suite = {
        "task": "detection",
        "dataset": {"type": "kitti", "path": str(tmp_path), "images": str(images)},
        "model": {"type": "darknet"} | {key: str(path) for key, path in trained.items()},
    }
    with pytest.raises(wb.InputError, match=r"000001\.txt: box 1 .* outside its 1242x375 image"):
        wb.run(suite, out=tmp_path / "run")


def test_an_exported_warp_scores_as_the_run_does(data_folder, trained, tmp_path):
    suite = {
        "task": "detection",
        "dataset": {"type": "voc", "path": str(data_folder / "voc"), "every": 3},
        "model": {"type": "darknet"} | {key: str(path) for key, path in trained.items()},
        "scenarios": {"warped": [{"type": "distortion", "levels": [3]}]},
    }
    exported = wb.export(suite, out=tmp_path / "export", conditions=["distortion/3"])
    run = results_of(suite, tmp_path / "run")["conditions"]["distortion/3"]
    again = results_of(exported["distortion/3"], tmp_path / "again")["conditions"]["clean"]
    assert run["scores"]["map"]["value"] > 5
    assert again["scores"]["map"]["value"] == pytest.approx(run["scores"]["map"]["value"])
