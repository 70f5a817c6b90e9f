"""Washboard: a plugin-based robustness evaluation harness for vision models.

This module is the whole public API: what plugins are written against, and the commands' twins.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from washboard.api.audit import CLEAN, Audit, ConditionInfo, Evidence
from washboard.api.code import Code, CodeReference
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
from washboard.api.predictor import Observation, Predictor
from washboard.api.preprocess import Preprocessing
from washboard.api.records import Ragged, Record, Records
from washboard.api.scene import Scene
from washboard.api.subject import Input, ModelSpec, Subject
from washboard.api.task import Task
from washboard.api.training import Candidate, Course, Example, Lesson, Method, Round
from washboard.api.view import View
from washboard.api.warp import Warp

if TYPE_CHECKING:
    from washboard.api.frequency import restore_frequency_branch
    from washboard.api.torch_network import TorchNetwork
    from washboard.commands.catalogue import list_plugins, schema
    from washboard.commands.explain import explain
    from washboard.commands.finished import check, compare, report
    from washboard.commands.limits import limits
    from washboard.commands.init import init
    from washboard.commands.merge import merge
    from washboard.commands.monitor import monitor_evaluate, monitor_fit, monitor_predict, open_monitor
    from washboard.commands.pictures import export, preview
    from washboard.commands.run import baseline, run, validate
    from washboard.commands.sensitivity import sensitivity
    from washboard.commands.train import train
    from washboard.scoring.results import Results

# Imported on first use, so that `import washboard` stays quick and free of torch.
_LAZY = {
    "TorchNetwork": "api.torch_network",
    "Results": "scoring.results",
    "baseline": "commands.run",
    "export": "commands.pictures",
    "init": "commands.init",
    "merge": "commands.merge",
    "monitor_evaluate": "commands.monitor",
    "monitor_fit": "commands.monitor",
    "monitor_predict": "commands.monitor",
    "open_monitor": "commands.monitor",
    "preview": "commands.pictures",
    "check": "commands.finished",
    "compare": "commands.finished",
    "explain": "commands.explain",
    "limits": "commands.limits",
    "sensitivity": "commands.sensitivity",
    "list_plugins": "commands.catalogue",
    "report": "commands.finished",
    "schema": "commands.catalogue",
    "restore_frequency_branch": "api.frequency",
    "run": "commands.run",
    "train": "commands.train",
    "validate": "commands.run",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'washboard' has no attribute '{name}'")
    return getattr(import_module(f"washboard.{_LAZY[name]}"), name)
