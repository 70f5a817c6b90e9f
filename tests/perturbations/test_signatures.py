"""A baseline pairs with a run only while each condition gives the pixels that it gave then.

`signatures.npz` holds the signatures that stored baselines have. Add new conditions to it, but
never change one that is there.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from perturbations.plugins import PLUGINS
from washboard import signature, testing

STORED = np.load(Path(__file__).with_name("signatures.npz"))
# Half of what a baseline allows, which leaves room for other versions of the libraries.
LARGEST_GAP = 0.75


@pytest.mark.parametrize("key", STORED.files)
def test_the_standard_levels_give_the_pixels_of_stored_baselines(key):
    name, _, corruption = key.partition(" of ")
    plugin = PLUGINS[name](corruption=corruption) if corruption else PLUGINS[name]()
    card = replace(testing.scene(size=(224, 224)), image=signature.card())
    scenes = plugin.perturb([card], plugin.standard_levels(), None)
    gaps = np.array([signature.sketch(scene) for scene in scenes]) - STORED[key]
    assert np.linalg.norm(gaps, axis=1).max() < LARGEST_GAP
