"""A trained model from the hub, as a user's own pipeline."""

import transformers

import washboard as wb


def test_detr_with_a_processor_that_only_caps_the_size(shared, tmp_path):
    pipeline = transformers.pipeline("object-detection", "facebook/detr-resnet-50", device="cpu")
    size = {"max_height": 320, "max_width": 320}
    pipeline.image_processor = transformers.DetrImageProcessor(size=size)
    suite, keys = shared / "suites/detection.yaml", ["scenarios={}", "model={}"]
    results = wb.run(suite, model=pipeline, set=keys, limit=2, out=tmp_path)
    assert results.score("clean", "map50") > 50
