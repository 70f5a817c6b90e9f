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
    replaced as replaced,
)
from .api.perturbation import (
    Bundle as Bundle,
    Perturbation as Perturbation,
    PerturbationAt as PerturbationAt,
    Samples as Samples,
    Step as Step,
)
from .api.plugin import Plugin as Plugin, hookimpl as hookimpl, plugins_in as plugins_in
from .api.preprocess import Preprocessing as Preprocessing
from .api.records import Ragged as Ragged, Record as Record, Records as Records
from .api.report import Report as Report
from .api.scene import Scene as Scene
from .api.task import EpisodeTask as EpisodeTask, Task as Task
from .api.turn import Turn as Turn
from .api.view import View as View
from .api.warp import Warp as Warp
from .arrays import Array as Array, Image as Image, Rng as Rng, Size as Size
from .commands.catalogue import describe_options as describe_options
from .commands.declarations import (
    Run as Run,
    baseline as baseline,
    check as check,
    list_plugins as list_plugins,
    merge as merge,
    report as report,
    run as run,
    schema as schema,
    validate as validate,
)
from .commands.finished_run import FinishedRun as FinishedRun
from .commands.long_command import LongCommand as LongCommand
from .commands.suite_command import SuiteCommand as SuiteCommand
from .errors import (
    InputError as InputError,
    PluginError as PluginError,
    Undefined as Undefined,
    WashboardError as WashboardError,
)
from .inference.subject import Input as Input, ModelSpec as ModelSpec, Subject as Subject
from .inference.torch_network import TorchNetwork as TorchNetwork
from .plan import Plan as Plan
from .registry import Registry as Registry
from .results import Results as Results
from .running.engine import Engine as Engine
from .running.outcome import Outcome as Outcome, Probe as Probe
from .running.recording import Recorder as Recorder
from .scoring.resampling import holm as holm
from .scoring.scorer import Scorer as Scorer
from .suite.conditions import Condition as Condition
from .suite.document import assign as assign
from .suite.sections import DatasetSpec as DatasetSpec
from .suite.suite import Suite as Suite

def __getattr__(name: str) -> typing.Any: ...
