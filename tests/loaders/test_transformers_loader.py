import numpy as np
import PIL.Image
import pytest
import torch
import transformers as hf

import washboard as wb
from washboard_plugins.models.transformers import Transformers
from washboard_plugins.tasks.classification.task import Classification
from washboard_plugins.tasks.detection.task import Detection
from washboard_plugins.tasks.segmentation.task import Segmentation

NAMES = {"id2label": dict(enumerate(["cat", "dog", "fish"]))}
RESNET = {"embedding_size": 8, "hidden_sizes": [8, 16], "depths": [1, 1]}
SQUARE = {"height": 64, "width": 64}
GREY_LEVELS = 2.1 / 255 / 0.22  # its default resize is torch's, which rounds unlike Pillow's


def saved(folder, kind, config, processor):
    torch.manual_seed(0)
    model = kind(config).eval()
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return model


def pixels(processor, photo):
    return processor(PIL.Image.fromarray(photo), return_tensors="pt")["pixel_values"]


@pytest.mark.parametrize(
    ("kind", "keys"),
    [
        ("ViT", {"size": SQUARE}),
        ("ConvNext", {"size": {"shortest_edge": 64}}),
        ("ConvNext", {"size": {"shortest_edge": 384}}),
        ("DeiT", {"size": {"height": 72, "width": 72}, "crop_size": SQUARE}),
        ("MobileViT", {"size": {"shortest_edge": 72}, "crop_size": SQUARE}),
    ],
)
def test_a_classifier_equals_transformers(tmp_path, photo, through, kind, keys):
    processor = getattr(hf, f"{kind}ImageProcessor")(**keys)
    config = hf.ResNetConfig(**RESNET, **NAMES)
    model = saved(tmp_path, hf.ResNetForImageClassification, config, processor)
    subject, batch, scores = through(Transformers(path=tmp_path), Classification(), photo)
    wanted = pixels(processor, photo)
    np.testing.assert_allclose(batch, wanted, atol=GREY_LEVELS)
    np.testing.assert_allclose(scores, model(wanted).logits[0].detach(), atol=0.01)
    assert subject.task.model.classes == ("cat", "dog", "fish")


def test_a_segmenter_equals_transformers(tmp_path, photo, through, gradient):
    sizes = {"hidden_sizes": [8] * 4, "num_attention_heads": [1] * 4, "depths": [1] * 4}
    config = hf.SegformerConfig(**sizes, decoder_hidden_size=8, **NAMES)
    processor = hf.SegformerImageProcessor(size=SQUARE)
    model = saved(tmp_path, hf.SegformerForSemanticSegmentation, config, processor)
    subject, batch, mask = through(Transformers(path=tmp_path), Segmentation(), photo)
    np.testing.assert_allclose(batch, pixels(processor, photo), atol=GREY_LEVELS)
    [wanted] = processor.post_process_semantic_segmentation(model(torch.tensor(batch)), [(97, 131)])
    assert (mask == wanted.numpy()).mean() > 0.999
    assert len(np.unique(mask)) > 1
    assert gradient(subject, photo, mask).any()


def test_a_detector_equals_transformers_and_has_its_training_loss(
    tmp_path, photo, through, gradient
):
    sizes = {"hidden_size": 16, "num_attention_heads": 1, "intermediate_size": 16}
    config = hf.YolosConfig(
        **sizes, num_hidden_layers=1, num_detection_tokens=5, image_size=[64, 64], **NAMES
    )
    processor = hf.DetrImageProcessor(size={"shortest_edge": 64, "longest_edge": 128})
    model = saved(tmp_path, hf.YolosForObjectDetection, config, processor)
    subject, batch, found = through(Transformers(path=tmp_path), Detection(), photo)
    np.testing.assert_allclose(batch, pixels(processor, photo), atol=GREY_LEVELS)
    box = {"class_labels": torch.tensor([1]), "boxes": torch.tensor([[0.25, 0.5, 0.5, 1]])}
    output = model(torch.tensor(batch), labels=[box])
    [wanted] = processor.post_process_object_detection(output, 0, [(97, 131)])
    order = wanted["scores"].argsort(descending=True)
    np.testing.assert_allclose(found.boxes, wanted["boxes"][order].detach(), atol=0.01)

    task = subject.task
    label = task.label(task.parse({"boxes": [[0, 0, 65.5, 97]], "labels": [1]}), (97, 131))
    loss = subject.loss(
        [subject.prepare(wb.Scene("a", photo))], [torch.zeros(photo.shape)], [label]
    )
    assert loss.item() == pytest.approx(output.loss.item(), rel=1e-4)
    assert gradient(subject, photo, label).any()


def test_a_model_without_its_head_is_refused(tmp_path):
    saved(tmp_path, hf.ResNetModel, hf.ResNetConfig(**RESNET), hf.ViTImageProcessor())
    with pytest.raises(wb.InputError, match="no weights for classifier"):
        Transformers(path=tmp_path).load("classification", "cpu")
    with pytest.raises(wb.InputError, match="cannot load"):
        Transformers(path=tmp_path).load("detection", "cpu")


def test_a_processor_that_does_something_else_is_refused(tmp_path):
    processor = hf.LevitImageProcessor()  # resizes to 256/224 of its stated size
    saved(tmp_path, hf.ResNetForImageClassification, hf.ResNetConfig(**RESNET), processor)
    with pytest.raises(wb.InputError, match="does more than resize"):
        Transformers(path=tmp_path).load("classification", "cpu")
    Transformers(path=tmp_path, shorter_side=256, height=224, width=224).load(
        "classification", "cpu"
    )
