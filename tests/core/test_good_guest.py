"""A run leaves the settings of the caller's process as they were."""

import ctypes
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import PIL.ImageFile
import pytest
import threadpoolctl
import torch

import washboard as wb
from support import predict

STORED_MONITOR = Path(__file__).parent / "stored/format-1/monitor"


def settings():
    blas = [
        pool["num_threads"]
        for pool in threadpoolctl.threadpool_info()
        if pool["user_api"] == "blas"
    ]
    return {
        "threads": (cv2.getNumThreads(), torch.get_num_threads(), min(blas)),
        "tf32": torch.backends.cudnn.conv.fp32_precision,
        "pillow": PIL.ImageFile.LOAD_TRUNCATED_IMAGES,
        "path": list(sys.path),
        "environment": {key: value for key, value in os.environ.items() if "PYTEST" not in key},
    }


@pytest.fixture
def before(project, monkeypatch):
    """The caller's own choices, none of which is what a run uses."""
    project.run("warm")  # importing a library may set variables of its own
    opencv, own = cv2.getNumThreads(), torch.get_num_threads()
    monkeypatch.setattr(PIL.ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    cv2.setNumThreads(3)
    torch.set_num_threads(2)
    with threadpoolctl.threadpool_limits(2, user_api="blas"):
        yield settings()
    cv2.setNumThreads(opencv)
    torch.set_num_threads(own)


def test_runs_that_overlap_put_everything_back(project, before):
    first_in, second_in, first_out = threading.Event(), threading.Event(), threading.Event()

    class Waiting(torch.nn.Module):
        def __init__(self, entered, awaited):
            super().__init__()
            self.meet = lambda: (entered.set(), awaited.wait(20))

        def forward(self, batch):
            self.meet()
            return predict(batch)

    with ThreadPoolExecutor(2) as pool:
        first = pool.submit(project.run, "first", model=Waiting(first_in, second_in))
        first_in.wait(20)
        second = pool.submit(project.run, "second", model=Waiting(second_in, first_out))
        assert first.result().score() == 100
        first_out.set()
        assert second.result().score() == 100
    assert settings() == before


def test_an_open_monitor_changes_nothing(before):
    module = torch.nn.Sequential(torch.nn.Conv2d(3, 2, 4, 4))
    weight = (torch.arange(96).reshape(2, 3, 4, 4) * 7 % 11 - 5) / 16
    module.load_state_dict({"0.weight": weight, "0.bias": torch.zeros(2)})
    with wb.open_monitor(STORED_MONITOR, model=module) as monitor:
        monitor(torch.zeros(16, 16, 3, dtype=torch.uint8).numpy())
        assert settings() == before


def test_only_the_command_line_tunes_the_allocator(project, monkeypatch):
    opened, load = [], ctypes.CDLL
    monkeypatch.setattr(
        ctypes, "CDLL", lambda name, *a, **k: opened.append(name) or load(name, *a, **k)
    )
    assert project.run().complete and None not in opened
