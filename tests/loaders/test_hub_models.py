"""Trained models from the hub, with no option but their name."""

import washboard as wb


def test_detr(shared, tmp_path):
    model = {"type": "transformers", "id": "facebook/detr-resnet-50"}
    suite = shared / "suites/detection.yaml"
    assert wb.run(suite, model=model, set=["scenarios={}"], limit=1, out=tmp_path).score() > 40
