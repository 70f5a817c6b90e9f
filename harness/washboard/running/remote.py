"""How a worker in another process rebuilds the driver's engine, and sees that it is the same."""

import inspect
import io
import pickle
import sys
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import cloudpickle

from washboard.api.code import CodeReference
from washboard.api.options import Options
from washboard.errors import InputError, WashboardError
from washboard.inference.subject import Subject
from washboard.plan import Plan
from washboard.running.describing import fingerprints
from washboard.running.engine import Engine
from washboard.suite.suite import load_suite
from washboard.tools.code_folder import CodeFolder
from washboard.tools.fingerprint import digest_or_none
from washboard.tools.messages import explained

_NOT_FOR_THE_MODEL = ("scenarios", "slices", "gates", "baseline")


@dataclass(frozen=True)
class Job:
    """Each field is a pickle. A worker keeps what it has made of one until it is sent another."""

    model: bytes
    round: bytes
    """The samples, conditions and probe that the model now meets."""
    work: bytes

    @classmethod
    def of(cls, engine: Engine, work: Callable[..., Any], *, model_optional: bool) -> Self:
        suite, prints = engine.plan.suite, fingerprints(engine, data=None)
        loaders = suite.dataset.dataset.name, engine.subject.model.name
        if None in (prints.model, prints.plugins) or "object" in loaders:
            raise InputError("A cluster cannot be handed objects. Name their files in the suite.")
        written = suite.as_written()
        document = {key: written[key] for key in written if key not in _NOT_FOR_THE_MODEL}
        model = document, engine.settings, model_optional, prints.model
        current = engine.plan.ids, suite.scenarios, engine.probe, _identity(engine)
        with explained("This work cannot be sent to a cluster", "Leave out --ray."):
            return cls(*(_pickled(value, engine.subject) for value in (model, current, work)))


def work_on(job: Job, part: Any, data: str | None) -> bytes | WashboardError:
    """Runs in a worker's process. `data` is the driver's fingerprint of the part's samples."""
    try:
        engine = worker.engine_for(job)
        if engine.plan.take(part.positions).fingerprint != data:
            raise InputError("A Ray node has other images or labels. Make them alike.")
        results: Iterable[Any] = pickle.loads(job.work)(part, engine)
        return _pickled(list(results), engine.subject)
    except WashboardError as error:
        return type(error)(str(error))


class Worker:
    """Keeps its model loaded from one part of the work to the next."""

    loaded: Engine
    engine: Engine

    def __init__(self) -> None:
        self._model, self._model_context = b"", ExitStack()
        self._round, self._round_context = b"", ExitStack()

    def engine_for(self, job: Job) -> Engine:
        if (job.model, job.round) != (self._model, self._round):
            self._round = b""
            self._round_context.close()
            if job.model != self._model:
                self._load(job.model)
            self._prepare(job.round)
        return self.engine

    def close(self) -> None:
        self._model = self._round = b""
        self._round_context.close()
        self._model_context.close()

    def _load(self, model: bytes) -> None:
        self.close()
        document, settings, model_optional, _ = pickle.loads(model)
        plan = Plan.read(load_suite(document))
        opened = Engine.open(plan, settings, model_optional=model_optional)
        self.loaded, self._model = self._model_context.enter_context(opened), model

    def _prepare(self, current: bytes) -> None:
        samples, scenarios, probe, expected = pickle.loads(current)
        positions = self.loaded.plan.positions
        if not positions.keys() >= set(samples):
            raise InputError("A Ray node has another dataset. Make them alike.")
        chosen = replace(self.loaded.on([positions[name] for name in samples]), probe=probe)
        self.engine = self._round_context.enter_context(chosen.under(scenarios))
        if _identity(self.engine) != expected:
            raise InputError("A Ray node has another model or code. Make them alike.")
        self._round = current


worker = Worker()


def _identity(engine: Engine) -> tuple[Any, str | None]:
    probed = digest_or_none(engine.probe and engine.probe.identity)
    return fingerprints(engine, data=None), probed


def _pickled(value: Any, subject: Subject) -> bytes:
    file = io.BytesIO()
    _Pickler(file, subject).dump(value)
    return file.getvalue()


class _Pickler(cloudpickle.Pickler):
    """Sends by name what the other process has its own copy of: the model, and the user's code."""

    def __init__(self, file: io.BytesIO, subject: Subject) -> None:
        super().__init__(file)
        self._subject = subject

    def reducer_override(self, value: Any) -> Any:
        if value is self._subject:
            return _own_subject, ()
        if isinstance(value, Options):  # without what it has cached, such as a second model
            fields = {name: getattr(value, name) for name in type(value).model_fields}
            return _constructed, (type(value), value.model_fields_set, fields)
        is_named = inspect.isclass(value) or inspect.isfunction(value)
        if is_named and "<" not in value.__qualname__ and CodeFolder.holding(str(value.__module__)):
            file = Path(str(sys.modules[value.__module__].__file__))
            return CodeReference.load, (CodeReference(file, value.__qualname__),)
        return super().reducer_override(value)


def _own_subject() -> Subject:
    return worker.loaded.subject


def _constructed(cls: type[Options], given: set[str], fields: dict[str, Any]) -> Options:
    return cls.model_construct(given, **fields)
