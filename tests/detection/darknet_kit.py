"""Tiny Darknet networks, for the tests of their loading, loss and suppression."""

import torch
from hypothesis import settings

from washboard_plugins.models.darknet.loader import Darknet

seeded = settings(derandomize=True, deadline=None, max_examples=60, database=None)
NET = "[net]\nwidth=32\nheight=16\n"
HEAD = "[convolutional]\nfilters=7\nactivation=linear\n[yolo]\nclasses=2\nanchors=8,8\n"
TINY = f"""{NET}[convolutional]
batch_normalize=1
filters=4
size=3
stride=2
pad=1
activation=mish
[route]
layers=-1
groups=2
group_id=1
[maxpool]
size=2
stride=1
{HEAD}"""


def module_of(cfg, weights=None):
    return Darknet(cfg=cfg, weights=weights).load("detection", "cpu").function.eval()


def noise(*shape):
    return torch.rand(shape, generator=torch.Generator().manual_seed(0))
