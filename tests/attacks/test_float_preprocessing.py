"""The 8-bit and the differentiable preprocessing are one definition."""

from typing import get_args

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given, settings, strategies as st

import washboard as wb

FILTERS = get_args(wb.Preprocessing.model_fields["interpolation"].annotation)
GEOMETRIES = [
    {},
    {"height": 24, "width": 32},
    {"height": 19, "width": 23},
    {"height": 100, "width": 150},
    {"height": 20, "width": 90},
    {"height": 90, "width": 20},
    {"height": 48, "width": 21},
    {"crop": {"top": 9, "left": 3, "right": 5}},
    {"crop": {"top": 9, "bottom": 2}, "height": 22, "width": 40},
    {"height": 40, "width": 40, "letterbox": 114},
    {"height": 99, "width": 99, "letterbox": 0},
    {"shorter_side": 37, "height": 32, "width": 32},
    {"shorter_side": 60, "longer_side": 70},
    {"stretch": (37, 37), "height": 32, "width": 32},
]


class Recorder(torch.nn.Module):
    def forward(self, batch):
        return batch


def three_inputs(subject, before, after):
    """`after` as 8-bit pixels, as a scene's delta, and as an attack's."""
    delta = ((after.astype(int) - before) / 255).astype(np.float32)
    seen = []

    def keep(output, labels, views):
        seen.append(output[0].numpy())
        return torch.zeros(1)

    for image, own, added in (
        (after, None, 0 * delta),
        (before, delta, 0 * delta),
        (before, None, delta),
    ):
        prepared = subject.prepare(wb.Scene("a", image, delta=own))
        subject.loss([prepared], [torch.from_numpy(added)], [None], keep)
    return seen


@pytest.fixture(scope="module")
def pictures():
    # Mid-greys: near black or white the 8-bit path clips cubic overshoot, which no matrix does.
    return np.random.default_rng(0).integers(70, 186, (2, 48, 64, 3), np.uint8)


@pytest.mark.parametrize("interpolation", FILTERS)
@pytest.mark.parametrize("geometry", GEOMETRIES, ids=str)
def test_every_geometry(subject_of, pictures, geometry, interpolation):
    subject = subject_of(Recorder(), **geometry, interpolation=interpolation, scale=1)
    rounded, carried, attacked = three_inputs(subject, *pictures)
    np.testing.assert_allclose(carried, rounded, atol=2.1)
    np.testing.assert_allclose(attacked, carried, atol=1e-3)
    assert np.abs(carried - rounded).mean() < 0.5


@pytest.mark.parametrize("layout", ["nchw", "nhwc"])
@pytest.mark.parametrize("color", ["rgb", "bgr", "yuv"])
@pytest.mark.parametrize("geometry", GEOMETRIES[:3:2], ids=str)
def test_every_colour_and_scale(subject_of, pictures, geometry, color, layout):
    keys = {"color": color, "layout": layout, "mean": (0.1, 0.5, 0.9), "std": (0.2, 0.4, 0.8)}
    rounded, carried, attacked = three_inputs(subject_of(Recorder(), **geometry, **keys), *pictures)
    level = 1 / 255 / np.reshape(keys["std"], (3, 1, 1) if layout == "nchw" else 3)
    assert (np.abs(carried - rounded) / level).max() < 2.5
    np.testing.assert_allclose(attacked, carried, atol=1e-5)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.tuples(*[st.integers(1, 40)] * 4), st.sampled_from(["linear", "area", "cubic"]))
def test_the_matrices_are_opencvs_float_resize(sides, interpolation):
    plane = np.random.default_rng(0).random(sides[:2], np.float32)
    keys = wb.Preprocessing(height=sides[2], width=sides[3], interpolation=interpolation)
    rows, columns = keys.view(sides[:2]).matrices
    flag = getattr(cv2, f"INTER_{interpolation.upper()}")
    wanted = cv2.resize(plane, (sides[3], sides[2]), interpolation=flag)
    np.testing.assert_allclose(rows @ plane @ columns.T, wanted, atol=1e-4)
