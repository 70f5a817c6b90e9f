import numpy as np
import pytest
import torch
from torchvision.models.segmentation import lraspp_mobilenet_v3_large

import washboard as wb
from washboard.suite.model_objects import ModelObject
from washboard_plugins.monitor.decoder import Decoder, train
from washboard_plugins.monitor.layers import find_layers
from washboard_plugins.monitor.observer import Observer
from washboard_plugins.tasks.segmentation.task import Segmentation

IMAGE = np.random.default_rng(0).integers(40, 200, (64, 96, 3), np.uint8)


def subject_of(module, **keys):
    subject = wb.Subject.load(ModelObject(function=module, **keys), Segmentation(), "cpu")
    return subject, subject.prepare(wb.Scene("a", IMAGE))


def observer_of(subject, one):
    layers = find_layers(subject, one)
    return Observer(subject, [x.name for x in layers], Decoder([x.channels for x in layers]))


def test_it_finds_the_stages_of_the_real_segmenter_and_not_its_decoder(shared):
    module = wb.api.code.import_file(shared / "models/nets.py").RoadSegmenter().eval()
    assert [x.name for x in find_layers(*subject_of(module))] == [
        "stages.0",
        "stages.1",
        "stages.2",
    ]


def test_it_finds_a_layer_at_each_resolution_among_pooled_ones():
    module = lraspp_mobilenet_v3_large(weights_backbone=None).eval()
    layers = find_layers(*subject_of(module, output="out"))
    assert [x.size for x in layers] == [(16, 24), (8, 12), (4, 6)]
    assert all(x.name.startswith("backbone.") for x in layers)


def test_layers_can_be_named(new_net):
    subject, one = subject_of(new_net().eval())
    assert [x.name for x in find_layers(subject, one, ["head", "fine.0"])] == ["fine.0", "head"]
    with pytest.raises(wb.InputError, match=r"--layer corse: .* Did you mean 'coarse'"):
        find_layers(subject, one, ["corse"])


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
@pytest.mark.parametrize("kind", ["traced", "exported"])
def test_it_attaches_to_a_saved_program(new_net, kind):
    module, example = new_net().eval(), (torch.zeros(1, 3, 64, 96),)
    program = (
        torch.jit.trace(module, example)
        if kind == "traced"
        else torch.export.export(module, example).module()
    )
    subject, one = subject_of(program)
    observer = observer_of(subject, one)
    assert observer.layers == ["conv1", "conv2"]
    for _ in range(4):  # TorchScript optimises after its first calls
        maps, _ = observer.maps_and_pixels(one)
        torch.testing.assert_close(
            maps[0], module.fine[0](torch.tensor(IMAGE).permute(2, 0, 1)[None] / 255)
        )


def test_a_model_without_layers_to_read_is_refused():
    with pytest.raises(wb.InputError, match="Load it as a torch model"):
        find_layers(*subject_of(lambda batch: batch))


@pytest.mark.parametrize("color", ["rgb", "bgr", "yuv"])
def test_predictors_see_camera_pixels_whatever_the_preprocessing(new_net, color):
    subject, clean = subject_of(new_net().eval(), color=color, mean=(0.1, 0.5, 0.9), std=(1, 2, 3))
    delta = np.random.default_rng(1).normal(0, 0.02, IMAGE.shape).astype(np.float32)
    one = subject.prepare(wb.Scene("a", IMAGE, delta=delta))
    _, seen = observer_of(subject, clean).observe(one)
    np.testing.assert_allclose(seen.pixels.transpose(1, 2, 0), IMAGE / 255 + delta, atol=1e-5)
    assert seen.psnr == pytest.approx(
        -10 * np.log10(np.square(seen.pixels - seen.reconstruction).mean())
    )
    # The 8-bit conversion to YUV rounds, and the float one does not.
    np.testing.assert_allclose(
        seen.output_for(seen.pixels), seen.output, atol=0.1 if color == "yuv" else 1e-4
    )


def test_a_letterbox_is_left_out(new_net):
    subject, one = subject_of(new_net().eval(), height=48, width=48, letterbox=0)
    _, seen = observer_of(subject, one).observe(one)
    assert seen.shown(seen.pixels).shape == (3, 32, 48)
    assert seen.shown(seen.pixels).min() > 0
    assert seen.shown(np.zeros((5, 12, 12))).shape == (5, 8, 12)


def test_the_decoder_learns_to_rebuild_frames_that_it_has_not_seen():
    generator = torch.Generator().manual_seed(0)
    maps = torch.rand(21, 1, 3, 4, 6, generator=generator)
    examples = [([100 * one], one.repeat_interleave(4, 2).repeat_interleave(4, 3)) for one in maps]
    decoder = Decoder([3])
    train(decoder, examples.__getitem__, 20, steps=200, seed=0, advance=lambda count: None)
    new, pixels = examples[20]
    assert (decoder(new, (16, 24)) - pixels).square().mean() < pixels.var() / 10
