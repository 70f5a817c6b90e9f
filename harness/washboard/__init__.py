"""Washboard: a plugin-based robustness evaluation harness for vision models.

This module is the whole public API: what plugins are written against, and the commands' twins.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from washboard.api.audit import CLEAN, Audit, ConditionInfo, Evidence
from washboard.api.code import Code
from washboard.api.dataset import Data, Dataset, Sample
from washboard.api.errors import (
    InputError,
    PluginError,
    Undefined,
    WashboardError,
    abridge,
    blame,
    located,
    require,
    suggest,
)
from washboard.api.images import (
    IMAGE_SUFFIXES,
    Array,
    Image,
    Rng,
    Size,
    list_images,
    open_image,
    read_image,
    size_of,
)
from washboard.api.metric import Metric, PublishedBaseline, Scores, Summary
from washboard.api.model import Model, Network
from washboard.api.options import Arguments, ExistingPath, Names, Options, read_text
from washboard.api.perturbation import Bundle, Perturbation, PerturbationAt, Samples, Step
from washboard.api.plugin import Plugin, hookimpl, plugins_in
from washboard.api.preprocess import Preprocessing
from washboard.api.records import Ragged, Record, Records
from washboard.api.scene import Scene
from washboard.api.subject import Input, ModelSpec, Subject
from washboard.api.task import Task
from washboard.api.view import View
from washboard.api.warp import Warp

if TYPE_CHECKING:
    from washboard.api.torch_network import TorchNetwork
    from washboard.commands.catalogue import list_plugins
    from washboard.commands.finished import baseline, check, compare, report
    from washboard.commands.run import run, validate
    from washboard.scoring.results import Results

# Imported on first use, so that `import washboard` stays quick and free of torch.
_LAZY = {
    "TorchNetwork": "api.torch_network",
    "Results": "scoring.results",
    "baseline": "commands.finished",
    "check": "commands.finished",
    "compare": "commands.finished",
    "list_plugins": "commands.catalogue",
    "report": "commands.finished",
    "run": "commands.run",
    "validate": "commands.run",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'washboard' has no attribute '{name}'")
    return getattr(import_module(f"washboard.{_LAZY[name]}"), name)
