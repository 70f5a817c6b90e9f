import typing

from .api.audit import (
    CLEAN as CLEAN,
    Audit as Audit,
    ConditionInfo as ConditionInfo,
    Evidence as Evidence,
)
from .api.code import Code as Code, CodeReference as CodeReference
from .api.command import Command as Command, Flag as Flag
from .api.dataset import Data as Data, Dataset as Dataset, Sample as Sample
from .api.frequency import restore_frequency_branch as restore_frequency_branch
from .api.metric import (
    Metric as Metric,
    PublishedBaseline as PublishedBaseline,
    Scores as Scores,
    Summary as Summary,
)
from .api.model import Model as Model, Network as Network
from .api.options import (
    Arguments as Arguments,
    ExistingPath as ExistingPath,
    Names as Names,
    Options as Options,
)
from .api.perturbation import (
    Bundle as Bundle,
    Perturbation as Perturbation,
    PerturbationAt as PerturbationAt,
    Samples as Samples,
    Step as Step,
)
from .api.plugin import Plugin as Plugin, hookimpl as hookimpl, plugins_in as plugins_in
from .api.predictor import Observation as Observation, Predictor as Predictor
from .api.preprocess import Preprocessing as Preprocessing
from .api.records import Ragged as Ragged, Record as Record, Records as Records
from .api.report import Report as Report
from .api.scene import Scene as Scene
from .api.task import Task as Task
from .api.training import (
    Candidate as Candidate,
    Course as Course,
    Example as Example,
    Lesson as Lesson,
    Method as Method,
    Round as Round,
)
from .api.turn import Turn as Turn
from .api.view import View as View
from .api.warp import Warp as Warp
from .arrays import Array as Array, Image as Image, Rng as Rng, Size as Size
from .commands.declarations import (
    baseline as baseline,
    check as check,
    list_plugins as list_plugins,
    merge as merge,
    report as report,
    run as run,
    schema as schema,
    validate as validate,
)
from .commands.explain import explain as explain
from .commands.finished import compare as compare
from .commands.init import init as init
from .commands.limits import limits as limits
from .commands.monitor import (
    monitor_evaluate as monitor_evaluate,
    monitor_fit as monitor_fit,
    monitor_predict as monitor_predict,
    open_monitor as open_monitor,
)
from .commands.pictures import export as export, preview as preview
from .commands.sensitivity import sensitivity as sensitivity
from .commands.suite_command import SuiteCommand as SuiteCommand
from .commands.train import train as train
from .errors import (
    InputError as InputError,
    PluginError as PluginError,
    Undefined as Undefined,
    WashboardError as WashboardError,
)
from .inference.subject import Input as Input, ModelSpec as ModelSpec, Subject as Subject
from .inference.torch_network import TorchNetwork as TorchNetwork
from .registry import Registry as Registry
from .results import Results as Results
from .scoring.scorer import Scorer as Scorer
from .suite.sections import DatasetSpec as DatasetSpec

def __getattr__(name: str) -> typing.Any: ...
