"""Runs the same units of work on a Ray cluster. Every node needs the same files at the same paths."""

import os
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Any
from unittest import mock

from washboard.errors import InputError, PluginError, WashboardError
from washboard.manifest import Fingerprints
from washboard.plan import Plan
from washboard.running.describing import fingerprints
from washboard.running.engine import Engine
from washboard.running.settings import Settings
from washboard.running.units import Rows, Unit
from washboard.suite.suite import load_suite
from washboard.tools.messages import require

_RETRIES = 5
_IN_FLIGHT_PER_CORE = 2


@dataclass(frozen=True)
class _Job:
    """What a worker needs to rebuild the driver's engine, and to see that it got the same one."""

    suite: dict[str, Any]
    samples: list[str]
    settings: Settings
    expected: Fingerprints


def on_cluster(engine: Engine, address: str, units: Sequence[Unit]) -> Generator[Rows, None, None]:
    plan = engine.plan
    expected = fingerprints(engine, data=None)
    if None in (expected.model, expected.plugins) or "object" in (
        plan.suite.dataset.dataset.name,
        engine.subject.model.name,
    ):
        raise InputError("A cluster cannot be handed objects. Name their files in the suite.")
    settings = engine.settings
    job = _Job(plan.suite.as_written(), plan.ids, settings, expected)
    with _connected(address, settings.threads) as ray:
        resources = ray.cluster_resources()
        gpus = int("GPU" in resources and uses_gpu(engine))
        # By default Ray starts a new process for each task on a GPU.
        remote = ray.remote(num_gpus=gpus, max_retries=_RETRIES, max_calls=0)(_work)
        shared, waiting, running = ray.put(job), iter(units), list[Any]()
        while True:
            room = _IN_FLIGHT_PER_CORE * int(ray.cluster_resources().get("CPU", 1)) - len(running)
            for unit in islice(waiting, max(room, 0)):
                running.append(remote.remote(shared, unit, plan.take(unit.positions).fingerprint))
            if not running:
                return
            (done,), running = ray.wait(running)
            try:
                result = ray.get(done)
            except ray.exceptions.RayError as error:
                raise PluginError(
                    f"A Ray worker failed, and retries did not help: {error}"
                ) from error
            if isinstance(result, WashboardError):
                raise result
            yield result


def uses_gpu(engine: Engine) -> bool:
    """Whether a worker would put this model on a GPU, which the driver itself may lack."""
    asked, network = engine.settings.device, engine.subject.network
    if asked == "auto":
        return network.differentiable or network.device.startswith("cuda")
    return asked.startswith("cuda")


@contextmanager
def _connected(address: str, cores: int) -> Iterator[Any]:
    ray = require("ray")
    if ray.is_initialized():  # the caller's own connection
        yield ray
        return
    local = {"num_cpus": cores, "include_dashboard": False} if address == "local" else {}
    try:
        with mock.patch.dict(os.environ, RAY_USAGE_STATS_ENABLED="0"):
            ray.init(address, logging_level="error", log_to_driver=False, **local)
    except (ConnectionError, ValueError) as error:
        raise InputError(f"--ray {address}: {error} Check the address.") from error
    try:
        yield ray
    finally:
        ray.shutdown()


_open = ExitStack()
_engines: dict[str, Engine] = {}


def _work(job: _Job, unit: Unit, data: str | None) -> Rows | WashboardError:
    """Runs in a worker's process, which keeps its engine from one unit to the next."""
    try:
        if (key := repr((job.suite, job.expected, len(job.samples)))) not in _engines:
            _engines.clear()
            _open.close()
            plan = Plan.read(load_suite(job.suite)).limited(len(job.samples))
            engine = _open.enter_context(Engine.open(plan, job.settings))
            if fingerprints(engine, data=None) != job.expected or plan.ids != job.samples:
                raise InputError("A Ray node has another model, dataset or code. Make them alike.")
            _engines[key] = engine
        if _engines[key].plan.take(unit.positions).fingerprint != data:
            raise InputError("A Ray node has other images or labels. Make them alike.")
        return [row for rows in unit.rows(_engines[key]) for row in rows]
    except WashboardError as error:
        return type(error)(str(error))
