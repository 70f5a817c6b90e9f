import json

import numpy as np
import PIL.Image
import pytest
import torch
import transformers as hf

import washboard as wb
from loaders.loader_kit import assert_same_detections, label_of, run_object
from washboard_plugins.models.transformers import Transformers
from washboard_plugins.tasks.classification.task import Classification
from washboard_plugins.tasks.detection.task import Detection
from washboard_plugins.tasks.segmentation.task import Segmentation

NAMES = {"id2label": dict(enumerate(["cat", "dog", "fish"]))}
RESNET = {"embedding_size": 8, "hidden_sizes": [8, 16], "depths": [1, 1]}
SQUARE = {"height": 64, "width": 64}
SIDES = {"shortest_edge": 70, "longest_edge": 150}
AT_MOST = {"max_height": 96, "max_width": 96}


def saved(folder, kind, config, processor):
    torch.manual_seed(0)
    model = kind(config).eval().requires_grad_(False)
    for name, parameter in model.named_parameters():
        if name.endswith("detection_tokens"):  # which start as zeros, and so all alike
            parameter.normal_()
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return model


def classifier(folder, processor, **config):
    config = hf.ResNetConfig(**RESNET, **NAMES, **config)
    return saved(folder, hf.ResNetForImageClassification, config, processor)


def detector(folder, processor):
    if isinstance(processor, hf.YolosImageProcessor):
        sizes = {"hidden_size": 16, "num_attention_heads": 1, "intermediate_size": 16}
        sizes |= {"num_hidden_layers": 1, "num_detection_tokens": 9, "image_size": [64, 64]}
        config = hf.YolosConfig(**sizes, initializer_range=0.5, **NAMES)
        return saved(folder, hf.YolosForObjectDetection, config, processor)
    sizes = {"d_model": 16, "num_queries": 9, "encoder_layers": 1, "decoder_layers": 2}
    sizes |= {"encoder_ffn_dim": 16, "decoder_ffn_dim": 16, "init_std": 0.5}
    config = hf.DetrConfig(backbone_config=hf.ResNetConfig(**RESNET), **sizes, **NAMES)
    return saved(folder, hf.DetrForObjectDetection, config, processor)


def processed(processor, photo, mode="RGB"):
    return processor(PIL.Image.fromarray(photo).convert(mode), return_tensors="pt")


@pytest.mark.parametrize(
    ("kind", "keys"),
    [
        ("ViT", {"size": SQUARE}),
        ("ViT", {"size": SQUARE, "resample": 0}),
        ("ConvNext", {"size": {"shortest_edge": 64}}),
        ("DeiT", {"size": {"height": 71, "width": 71}, "crop_size": SQUARE}),
        ("MobileViT", {"size": {"shortest_edge": 71}, "crop_size": SQUARE}),
        ("Levit", {"size": {"shortest_edge": 64}, "crop_size": SQUARE}),
        ("EfficientNet", {"size": SQUARE, "resample": 0, "include_top": True}),
    ],
)
def test_a_classifier_and_its_gradient_equal_transformers(
    tmp_path, photos, predict, gradient, kind, keys
):
    processor = getattr(hf, f"{kind}ImageProcessor")(**keys)
    model = classifier(tmp_path, processor)
    subject, scores = predict(Transformers(path=tmp_path), Classification(), photos)
    for photo, ours in zip(photos, scores, strict=True):
        np.testing.assert_allclose(ours, model(**processed(processor, photo)).logits[0], atol=1e-5)
        assert gradient(subject, photo, 1).any()  # which checks the translation on this image
    assert subject.task.model.classes == ("cat", "dog", "fish")


def test_a_size_in_the_suite_keeps_the_processors_filter_and_colours(tmp_path, photo, predict):
    processor = hf.EfficientNetImageProcessor(resample=0, include_top=True)
    model = classifier(tmp_path, processor)
    _, scores = predict(Transformers(path=tmp_path, **SQUARE), Classification(), [photo])
    wanted = processor(PIL.Image.fromarray(photo), size=SQUARE, return_tensors="pt")
    np.testing.assert_allclose(scores, model(**wanted).logits, atol=1e-4)


def test_an_image_that_has_the_input_size_is_not_resized_again(tmp_path, photo, predict):
    processor = hf.ConvNextImageProcessor(size={"shortest_edge": 64})
    model = classifier(tmp_path, processor)
    _, scores = predict(Transformers(path=tmp_path), Classification(), [photo[:64, :64]])
    pixels = torch.tensor(photo[None, :64, :64]).permute(0, 3, 1, 2) / 127.5 - 1
    np.testing.assert_allclose(scores, model(pixels).logits, atol=1e-5)


def test_a_model_with_one_channel_gets_grey_images(tmp_path, photo, predict, gradient):
    processor = hf.ViTImageProcessor(size=SQUARE, image_mean=[0.4], image_std=[0.2])
    model = classifier(tmp_path, processor, num_channels=1)
    subject, scores = predict(Transformers(path=tmp_path), Classification(), [photo])
    np.testing.assert_allclose(scores, model(**processed(processor, photo, "L")).logits, atol=1e-5)
    assert gradient(subject, photo, 1).any()


def test_a_segmenter_equals_transformers(tmp_path, photos, predict, gradient):
    sizes = {"hidden_sizes": [8] * 4, "num_attention_heads": [1] * 4, "depths": [1] * 4}
    config = hf.SegformerConfig(**sizes, decoder_hidden_size=8, **NAMES)
    processor = hf.SegformerImageProcessor(size=SQUARE)
    model = saved(tmp_path, hf.SegformerForSemanticSegmentation, config, processor)
    subject, masks = predict(Transformers(path=tmp_path), Segmentation(), photos)
    for photo, mask in zip(photos, masks, strict=True):
        output = model(**processed(processor, photo))
        [wanted] = processor.post_process_semantic_segmentation(output, [photo.shape[:2]])
        assert (mask == wanted.numpy()).mean() > 0.999 and len(np.unique(mask)) > 1
    assert gradient(subject, photos[0], masks[0]).any()


@pytest.mark.parametrize(
    ("kind", "keys"),
    [
        ("Detr", {"size": SIDES}),
        ("Detr", {"size": AT_MOST}),
        ("Detr", {"size": AT_MOST, "pad_size": {"height": 96, "width": 96}}),
        ("Yolos", {"size": SIDES}),
    ],
)
def test_a_detector_and_its_loss_equal_transformers(
    tmp_path, photos, predict, gradient, kind, keys
):
    processor = getattr(hf, f"{kind}ImageProcessor")(**keys)
    model = detector(tmp_path, processor)
    subject, predictions = predict(Transformers(path=tmp_path), Detection(), photos)
    box = {"class_labels": torch.tensor([1]), "boxes": torch.tensor([[0.25, 0.5, 0.5, 1]])}
    for photo, found in zip(photos, predictions, strict=True):
        height, width = photo.shape[:2]
        output = model(**processed(processor, photo), labels=[box])
        [wanted] = processor.post_process_object_detection(output, 0, [(height, width)])
        assert_same_detections(found, wanted["boxes"], wanted["scores"], wanted["labels"])

    label = label_of(subject.task, [0, 0, width / 2, height], photo)
    prepared = subject.prepare(wb.Scene("a", photo))
    loss = subject.loss([prepared], [torch.zeros(photo.shape)], [label])
    assert loss.item() == pytest.approx(output.loss.item(), rel=1e-4)
    assert gradient(subject, photo, label).any()


def test_a_detector_runs_at_the_precision_asked_for(tmp_path, photo, predict):
    detector(tmp_path, hf.YolosImageProcessor(size=SIDES))
    [full], [half] = (
        predict(Transformers(path=tmp_path, precision=precision), Detection(), [photo])[1]
        for precision in ("float32", "bfloat16")
    )
    assert 1e-5 < np.abs(full.scores - half.scores).max() < 0.05


def test_a_processor_that_no_gradient_can_follow_still_gives_scores(
    tmp_path, photo, predict, gradient
):
    processor = hf.ViTImageProcessor(size=SQUARE, do_pad=True, pad_size={"height": 96, "width": 96})
    model = classifier(tmp_path, processor)
    subject, scores = predict(Transformers(path=tmp_path), Classification(), [photo])
    np.testing.assert_allclose(scores, model(**processed(processor, photo)).logits, atol=1e-5)
    with pytest.raises(wb.InputError, match="cannot follow"):
        gradient(subject, photo, 1)


def test_keys_that_would_drop_the_processors_resize_are_refused(tmp_path):
    detector(tmp_path, hf.DetrImageProcessor(size=AT_MOST))
    with pytest.raises(wb.InputError, match=r"\(mean\).*`height` and `width`"):
        Transformers(path=tmp_path, mean=0.5).load("detection", "cpu")


def test_a_pipeline_or_a_model_scores_as_its_folder_does(tmp_path, photos, predict):
    folder = tmp_path / "model"
    model = classifier(folder, hf.ViTImageProcessor(size=SQUARE))
    pipeline = hf.pipeline("image-classification", str(folder), device="cpu")
    samples = [(photo, pipeline(PIL.Image.fromarray(photo))[0]["label"]) for photo in photos]
    for name, given in {"pipeline": pipeline, "model": pipeline.model}.items():
        assert run_object(given, "classification", samples, tmp_path / name).score("clean") == 100
    assert not Transformers().adopt(pipeline, "classification", "cpu").function.model.training
    with pytest.raises(wb.InputError, match="where its image processor is"):
        run_object(model, "classification", samples, tmp_path / "bare")
    with pytest.raises(wb.InputError, match="ForObjectDetection"):
        Transformers().adopt(pipeline, "detection", "cpu")


def test_the_processors_config_is_part_of_the_identity(tmp_path):
    classifier(tmp_path, hf.LevitImageProcessor())
    model, file = Transformers(id=str(tmp_path)), tmp_path / "preprocessor_config.json"
    before = model.load("classification", "cpu")
    file.write_text(json.dumps(json.loads(file.read_text()) | {"do_convert_rgb": True}))
    assert before.self_contained
    assert before.identity != model.load("classification", "cpu").identity


def test_a_model_without_its_head_is_refused(tmp_path):
    saved(tmp_path, hf.ResNetModel, hf.ResNetConfig(**RESNET), hf.ViTImageProcessor())
    assert Transformers.recognise(str(tmp_path / "config.json")) == {"path": tmp_path}
    with pytest.raises(wb.InputError, match="no weights for classifier"):
        Transformers(path=tmp_path).load("classification", "cpu")
    with pytest.raises(wb.InputError, match="cannot load"):
        Transformers(path=tmp_path).load("detection", "cpu")
