"""Does an engine's work on a Ray cluster. Every node needs the same files at the same paths."""

import os
import pickle
from collections.abc import Callable, Generator, Iterable
from contextlib import ExitStack
from itertools import islice
from typing import Any
from unittest import mock

from washboard.errors import InputError, PluginError, WashboardError
from washboard.running.engine import Engine
from washboard.running.remote import Job, work_on
from washboard.tools.messages import require

_RETRIES = 5
_IN_FLIGHT_PER_CORE = 2


class Cluster(ExitStack):
    """Connects when there is first work to do, and stays connected until it is closed."""

    def __init__(self, address: str, *, model_optional: bool = False) -> None:
        super().__init__()
        self.address, self.model_optional = address, model_optional

    def spread(
        self, engine: Engine, work: Callable[[Any, Engine], Iterable[Any]], parts: Iterable[Any]
    ) -> Generator[Any, None, None]:
        """Yield what `work` yields for each part, given a worker's own copy of the engine."""
        waiting = list(parts)
        if not waiting:
            return
        job = Job.of(engine, work, model_optional=self.model_optional)
        ray = self._connected(engine.settings.threads)
        gpus = int("GPU" in ray.cluster_resources() and uses_gpu(engine))
        # By default Ray starts a new process for each task on a GPU.
        task = ray.remote(num_gpus=gpus, max_retries=_RETRIES, max_calls=0)(work_on)
        shared = ray.put(job)
        started = (
            task.remote(shared, part, engine.plan.take(part.positions).fingerprint)
            for part in waiting
        )
        running: list[Any] = []
        while True:
            cores = int(ray.cluster_resources().get("CPU", 1))
            running += islice(started, max(_IN_FLIGHT_PER_CORE * cores - len(running), 0))
            if not running:
                return
            (done,), running = ray.wait(running)
            yield from _results(ray, done)

    def _connected(self, cores: int) -> Any:
        ray = require("ray")
        if ray.is_initialized():  # by an earlier call, or by the caller's own program
            return ray
        local = {"num_cpus": cores, "include_dashboard": False} if self.address == "local" else {}
        try:
            with mock.patch.dict(os.environ, RAY_USAGE_STATS_ENABLED="0"):
                ray.init(self.address, logging_level="error", log_to_driver=False, **local)
        except (ConnectionError, ValueError) as error:
            raise InputError(f"--ray {self.address}: {error} Check the address.") from error
        self.callback(ray.shutdown)
        return ray


def uses_gpu(engine: Engine) -> bool:
    """Whether a worker would put this model on a GPU, which the driver itself may lack."""
    asked, network = engine.settings.device, engine.subject.network
    if asked == "auto":
        return network.differentiable or network.device.startswith("cuda")
    return asked.startswith("cuda")


def _results(ray: Any, task: Any) -> Any:
    try:
        outcome = ray.get(task)
    except ray.exceptions.RayError as error:
        raise PluginError(f"A Ray worker failed, and retries did not help: {error}") from error
    if isinstance(outcome, WashboardError):
        raise outcome
    return pickle.loads(outcome)
