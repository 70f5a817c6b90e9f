"""What a model is called with, under each of the keys that decide it."""

from collections import deque
from dataclasses import replace

import cv2
import numpy as np
import PIL.Image
import pytest
import torch
from pydantic import ValidationError

import washboard as wb
from washboard.testing import picture

SCENES = [wb.Scene(str(at), picture((12, 16), at), metadata={"kmh": 10.0 * at}) for at in range(5)]
DELTA = np.random.default_rng(0).uniform(-0.02, 0.02, (12, 16, 3)).astype(np.float32)


def recorder(calls):
    def function(batch, **inputs):
        calls.append((batch, inputs))
        return np.zeros(len(batch))

    return wb.Network(function)


def answer(output, labels, views):
    return output.reshape(-1)


def predict(subject, scenes):
    return subject.predict([subject.prepare(scene) for scene in scenes])


@pytest.mark.parametrize(("kind", "given"), [("pil", PIL.Image.Image), ("uint8", np.ndarray)])
def test_whole_frames_arrive_as_the_camera_saw_them(load, kind, given):
    calls = []
    subject = load(recorder(calls), input=kind)
    attacked = replace(SCENES[1], delta=DELTA)
    predict(subject, [SCENES[0], attacked])
    subject.loss([subject.prepare(SCENES[1])], [torch.from_numpy(DELTA)], [0.0])
    (clean, changed), (queried,) = (frames for frames, _ in calls)
    assert isinstance(clean, given) and np.array_equal(clean, SCENES[0].image)
    assert np.array_equal(changed, attacked.pixels()) and np.array_equal(queried, changed)
    assert subject.prepare(attacked).view.to_frame(np.array([3.0, 7.0])).tolist() == [3, 7]
    assert kind == "pil" or clean.flags.writeable


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"input": "pil", "height": 8, "width": 8}, "remove height, width"),
        ({"stateful": True, "retries": 1}, "remove `retries`"),
        ({"color": "gray", "mean": (0.1, 0.2, 0.3)}, "one mean"),
        ({"stateful": True}, "Give a `factory`"),
    ],
)
def test_keys_that_cannot_hold_are_refused(load, keys, words):
    with pytest.raises((ValidationError, wb.InputError), match=words):
        load(recorder([]), **keys)


@pytest.mark.parametrize("layout", ["nchw", "nhwc"])
def test_gray_is_pillows_luminance(load, layout):
    calls = []
    subject = load(recorder(calls), color="gray", mean=0.5, std=0.25, layout=layout)
    predict(subject, [SCENES[0], replace(SCENES[0], delta=DELTA)])
    [(batch, _)] = calls
    assert batch.shape == {"nchw": (2, 1, 12, 16), "nhwc": (2, 12, 16, 1)}[layout]
    expected = np.asarray(PIL.Image.fromarray(SCENES[0].image).convert("L")) / 255
    assert batch[0].squeeze() == pytest.approx((expected - 0.5) / 0.25, abs=1.01 / 255 / 0.25)
    change = cv2.cvtColor(DELTA, cv2.COLOR_RGB2GRAY) / 0.25
    assert (batch[1] - batch[0]).squeeze() == pytest.approx(change, abs=1e-5)


class Speedy(torch.nn.Module):
    def forward(self, frames, speed):
        assert speed.dtype == torch.float32 and speed.shape == (len(frames),)
        return frames.mean((1, 2, 3)) * speed


def test_columns_fill_the_arguments_also_for_gradients(load):
    subject = load(wb.TorchNetwork(Speedy()), inputs={"speed": "kmh"})
    expected = [scene.image.mean() / 255 * scene.metadata["kmh"] for scene in SCENES]
    assert predict(subject, SCENES) == pytest.approx(expected, rel=1e-5)
    delta = torch.zeros(12, 16, 3, requires_grad=True)
    subject.loss([subject.prepare(SCENES[3])], [delta], [0.0], answer).backward()
    assert float(delta.grad.sum()) == pytest.approx(30)


@pytest.mark.parametrize(
    ("metadata", "words"),
    [
        ({"kph": 1.0, "kmh_": 2.0}, "mean 'kmh_'"),
        ({"kmh": None}, "is empty"),
        ({"kmh": "x"}, "'x'"),
    ],
)
def test_a_column_without_a_number_is_refused(load, metadata, words):
    subject = load(recorder([]), inputs={"speed": "kmh"})
    with pytest.raises(wb.InputError, match=words):
        subject.prepare(replace(SCENES[0], metadata=metadata))


def test_a_call_is_retried_only_as_often_as_asked(load, monkeypatch):
    waits = []
    monkeypatch.setattr("time.sleep", waits.append)

    def flaky(batch):
        level = batch.mean((1, 2, 3))
        batch[:] = 0
        if len(waits) < 2:
            raise ConnectionError("busy")
        return level

    with pytest.raises(ConnectionError):
        predict(load(wb.Network(flaky), retries=1), SCENES[:1])
    waits.clear()
    found = predict(load(wb.Network(flaky), retries=2), SCENES[:1])
    assert found == pytest.approx([SCENES[0].image.mean() / 255]) and waits == [0.25, 0.5]


@pytest.mark.parametrize("keys", [{"scale": 1}, {"scale": 1, "layout": "nhwc"}, {"input": "uint8"}])
def test_history_is_oldest_first_and_starts_with_the_first_frame(load, keys):
    calls = []
    clip = load(recorder(calls), history=3, **keys).for_clip()
    assert clip.memory == 2
    for scene in SCENES[:4]:
        predict(clip, [SCENES[4]])
        clip.advance(clip.prepare(scene))
    windows = [(0, 0, 0), (0, 0, 1), (0, 1, 2), (1, 2, 3)]
    for (batch, _), window in zip(calls[1::2], windows, strict=True):
        expected = np.array([[SCENES[at].image for at in window]])
        channels_first = keys == {"scale": 1}
        assert np.array_equal(batch, np.moveaxis(expected, -1, 2) if channels_first else expected)


class Weighted(torch.nn.Module):
    def forward(self, frames):
        return frames.mean((2, 3, 4)) @ torch.tensor([1.0, 2.0, 4.0])


def test_an_attack_changes_only_the_frame_at_hand(load):
    clip = load(wb.TorchNetwork(Weighted()), history=3).for_clip()
    for scene, slope in zip(SCENES, [7, 4, 4], strict=False):
        delta = torch.tensor(DELTA, requires_grad=True)
        promised = clip.loss([clip.prepare(scene)], [delta], [0.0], answer)
        promised.backward()
        assert float(delta.grad.sum()) == pytest.approx(slope)
        assert clip.advance(clip.prepare(replace(scene, delta=DELTA))) == pytest.approx(
            promised.item()
        )


def smoothing_function():
    last = deque(maxlen=3)

    def function(batch):
        last.append(batch.mean((1, 2, 3)))
        return sum(last) / len(last)

    return function


class Smoothing(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.last = deque(maxlen=3)

    def forward(self, batch):
        assert not self.training
        self.last.append(batch.mean((1, 2, 3)))
        return sum(self.last) / len(self.last)


@pytest.mark.parametrize(
    ("kind", "factory"), [(wb.Network, smoothing_function), (wb.TorchNetwork, Smoothing)]
)
def test_only_advance_moves_a_clips_state_on(load, kind, factory):
    subject = load(kind(factory(), fresh=factory), stateful=True)
    levels = [scene.image.mean() / 255 for scene in SCENES]
    assert predict(subject, SCENES) == pytest.approx(levels)
    for clip in (subject.for_clip(), subject.for_clip()):
        for at, scene in enumerate(SCENES):
            window, prepared = levels[max(at - 2, 0) : at + 1], clip.prepare(scene)
            delta = torch.zeros(12, 16, 3, requires_grad=True)
            tried = clip.loss([prepared], [delta], [0.0], answer)
            if kind is wb.TorchNetwork:
                tried.backward()
                assert float(delta.grad.sum()) == pytest.approx(1 / len(window))
            found = [tried.item(), *clip.predict([prepared] * 2), clip.advance(prepared)]
            assert found == pytest.approx([np.mean(window)] * 4)


class Masked(torch.nn.Module):
    def forward(self, pixels, mask):
        return (pixels[:, 0] * mask).sum((1, 2))


def halving_processor(resample):
    def process(frame):
        size, half = frame.shape[:2], (len(frame) // 2, frame.shape[1] // 2)
        small = np.asarray(PIL.Image.fromarray(frame).resize(half[::-1], resample))
        planes = np.full((3, 8, 8), -1, np.float32)
        planes[:, : half[0], : half[1]] = small.transpose(2, 0, 1) / 255
        view = wb.View(size, (0, 0), size, half, (0, 0), (8, 8), "pillow_linear")
        return planes, view, {"mask": planes[0] >= 0}

    return process


@pytest.mark.parametrize("resample", [PIL.Image.Resampling.BILINEAR, PIL.Image.Resampling.NEAREST])
def test_a_librarys_processor_is_used_and_checked_for_gradients(load, resample):
    processor = halving_processor(resample)
    subject = load(wb.TorchNetwork(Masked(), processor=processor), crop={"top": 2})
    prepared = subject.prepare(SCENES[0])
    expected = processor(SCENES[0].image[2:])[0][0, :5].sum()
    assert subject.predict([prepared]) == pytest.approx([expected])
    assert prepared.view.to_frame(np.array([8.0, 5.0])).tolist() == [16, 12]
    delta = torch.zeros(12, 16, 3, requires_grad=True)
    if resample == PIL.Image.Resampling.NEAREST:
        with pytest.raises(wb.InputError, match="cannot follow"):
            subject.loss([prepared], [delta], [0.0])
        return
    loss = subject.loss([prepared], [delta], [0.0], answer)
    loss.backward()
    assert loss.item() == pytest.approx(expected) and float(delta.grad.sum()) == pytest.approx(40)
    assert not delta.grad[:2].any()


@pytest.mark.parametrize("keys", [{}, {"height": 5, "width": 7, "color": "yuv"}, {"history": 2}])
def test_stacked_changes_to_one_input_equal_separate_ones(load, keys):
    subject = load(wb.TorchNetwork(torch.nn.Flatten()), **keys)
    deltas = torch.from_numpy(np.stack([DELTA, -DELTA[::-1], 2 * DELTA]))
    inputs = [subject.prepare(SCENES[0])] * 3
    stacked = subject.loss(inputs, deltas, [0.0] * 3, lambda output, *_: output)
    separate = subject.output(
        [subject.prepare(replace(SCENES[0], delta=d)) for d in deltas.numpy()]
    )
    assert stacked.numpy() == pytest.approx(separate, abs=1e-6)
