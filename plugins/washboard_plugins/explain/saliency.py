"""Which parts of a frame a model's answer depends on. This module imports torch.

Both methods take the model's own answer as the label, so they need no labels and explain wrong
answers as well as right ones.
"""

from contextlib import suppress
from dataclasses import replace
from itertools import product
from typing import Any

import cv2
import numpy as np
import torch

import washboard as wb
from washboard import tools

GRADIENT, OCCLUSION = "gradient", "occlusion"
_MAP_SIDE = 96
_DRAWS, _NOISE = 8, 4 / 255
_CELLS = 10
_NO_LOSS = (wb.InputError, NotImplementedError)


def saliency(subject: wb.Subject, scene: wb.Scene, prediction: Any) -> tuple[wb.Array, str]:
    """A small map of the whole frame, scaled to a peak of 1, and the method that made it."""
    answer = subject.task.as_label(prediction)
    heat: wb.Array = np.zeros(1)
    method = GRADIENT
    if subject.network.differentiable:
        with suppress(*_NO_LOSS):
            heat = _gradient(subject, scene, answer)
    if not heat.any() or not np.isfinite(heat).all():
        heat, method = _occlusion(subject, scene, answer), OCCLUSION
    height, width = tools.size_of(scene.image)
    scale = min(1, _MAP_SIDE / max(height, width))
    size = max(1, round(width * scale)), max(1, round(height * scale))
    heat = cv2.resize(heat, size, interpolation=cv2.INTER_AREA)
    heat = cv2.GaussianBlur(heat, (0, 0), max(size) / _MAP_SIDE)
    return heat / (heat.max() or 1), method


def _gradient(subject: wb.Subject, scene: wb.Scene, answer: Any) -> wb.Array:
    """SmoothGrad (Smilkov et al., 2017). Without its noise, a squared error would have no slope."""
    prepared, rng = subject.prepare(scene), scene.rng("saliency")
    heat = np.zeros(tools.size_of(scene.image), np.float32)
    for _ in range(_DRAWS):
        noise = rng.standard_normal(scene.image.shape, np.float32) * np.float32(_NOISE)
        delta = torch.from_numpy(noise).to(subject.network.device).requires_grad_()
        with torch.enable_grad():
            loss = subject.loss([prepared], [delta], [answer]).sum()
            if not loss.requires_grad:
                break
            (gradient,) = torch.autograd.grad(loss, delta, materialize_grads=True)
        heat += gradient.abs().sum(-1).cpu().numpy()
    return heat


def _occlusion(subject: wb.Subject, scene: wb.Scene, answer: Any) -> wb.Array:
    """Cover each 2x2 window of a grid with the frame's mean colour (Zeiler and Fergus, 2014)."""
    height, width = size = tools.size_of(scene.image)
    windows = list(product(_spans(height), _spans(width)))
    colour = np.rint(scene.image.mean(axis=(0, 1)))

    def covered(window: tuple[slice, slice]) -> wb.Input:
        image = scene.image.copy()
        image[window] = colour
        return subject.prepare(replace(scene, image=image))

    before = _harm(subject, subject.prepare(scene), answer)
    after = [_harm(subject, covered(window), answer) for window in windows]
    changes = np.abs(np.subtract(after, before))
    most = changes[np.isfinite(changes)].max(initial=0) or 1
    heat = np.zeros(size, np.float32)
    # An answer that was not finite to begin with depends on nothing.
    for window, change in zip(windows, np.nan_to_num(changes, nan=most, posinf=most), strict=True):
        heat[window] += change if np.isfinite(before) else 0
    return heat


def _spans(length: int) -> list[slice]:
    """They overlap by half and overhang the ends, so that every pixel is in two."""
    edges = np.linspace(0, length, _CELLS + 1).round().astype(int).tolist()
    starts, stops = [0, *edges[:-1]], [*edges[1:], length]
    return [slice(start, stop) for start, stop in zip(starts, stops, strict=True)]


def _harm(subject: wb.Subject, prepared: wb.Input, answer: Any) -> float:
    """The task's loss or, for an output that has none, such as class ids, its headline score."""
    device = subject.network.device if subject.network.differentiable else "cpu"
    with suppress(*_NO_LOSS), torch.no_grad():
        unchanged = torch.zeros((*prepared.view.frame, 3), device=device)
        return float(subject.loss([prepared], [unchanged], [answer]))
    task = subject.task
    records = wb.Records.from_rows(task, [task.record(subject.predict([prepared])[0], answer)])
    with suppress(wb.Undefined):
        return float(task.default_metrics[0]().per_sample(records)[0])
    return np.nan
