import pytest

import washboard as wb
from reference_bounds import assert_within_bounds


def test_the_detection_suite_scores_inside_the_expected_bounds(shared, tmp_path):
    plain = ["model.nms=plain"]  # as the reference was made
    results = wb.run(shared / "suites/detection.yaml", out=tmp_path, set=plain)
    assert_within_bounds(results, shared, "detection.yaml")


def test_a_model_that_detects_nothing_scores_zero_and_the_run_goes_on(data_folder, tmp_path):
    suite = {
        "task": "detection",
        "dataset": {"type": "kitti", "path": str(data_folder / "kitti")},
        "model": {"classes": ["car"]},
        "scenarios": {"warped": [{"type": "distortion", "levels": [2]}]},
    }
    nothing = {"boxes": [], "scores": [], "labels": []}
    results = wb.run(suite, out=tmp_path, model=lambda batch: [nothing] * len(batch))
    assert [results.score(name, "map") for name in results.conditions] == [0, 0]
    assert "Pedestrian (6)" in " ".join(results.findings)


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
    score = wb.run(suite, out=tmp_path / "run").score("distortion/3", "map")
    again = wb.run(exported["distortion/3"], out=tmp_path / "again")
    assert score > 5 and again.score("clean", "map") == pytest.approx(score)
