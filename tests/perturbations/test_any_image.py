"""What holds for every perturbation that needs no model or options, on generated images."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import washboard as wb
from perturbations.plugins import PLUGINS
from washboard.testing import picture, scene

NAMES = [
    name
    for name, kind in PLUGINS.items()
    if issubclass(kind, wb.Perturbation)
    and ".attacks." not in kind.__module__
    and not any(field.is_required() for field in kind.model_fields.values())
    and not kind().needs_clip
]
sides = st.integers(8, 48)
images = st.builds(picture, st.tuples(sides, sides), st.integers(0, 9)) | st.builds(
    np.full, st.tuples(sides, sides, st.just(3)), st.sampled_from([0, 255]), st.just(np.uint8)
)


@pytest.mark.filterwarnings("error::RuntimeWarning")  # a NaN that is cast to a pixel
@pytest.mark.parametrize("name", NAMES)
@settings(derandomize=True, max_examples=8, deadline=None)
@given(image=images, share=st.integers(0, 10_000).map(lambda step: step / 10_000))
def test_any_image_and_strength_give_the_same_valid_pixels_twice(name, image, share):
    plugin = PLUGINS[name]()
    levels, (low, high) = plugin.standard_levels(), plugin.limits()
    level = levels[round(share * (len(levels) - 1))]
    strength = level if plugin.levels_only else low + share * (high - low)
    before, card = image.copy(), scene(size=image.shape[:2])
    (first,) = plugin.perturb([replace(card, image=image)], [strength], None)
    _, again = plugin.perturb([replace(card, image=image.copy())], [level, strength], None)
    assert (first.image.shape, first.image.dtype) == (image.shape, np.uint8)
    assert (first.image == again.image).all() and (image == before).all()
    assert strength or (first.image == image).all()
