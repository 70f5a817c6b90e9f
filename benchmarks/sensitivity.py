"""Time `sensitivity` beside its feature network's passes alone.

python benchmarks/sensitivity.py [--frames 100] [--features timm:NAME] [--perturbations a,b,...]

The command runs whole, in a fresh process, on PilotNet and real frames. The peer is one pass of the
same network for each image that the command needs, on ready batches and with every core busy. It
is timed before and after the command, as the library gives the network and with channels last.
"""

import argparse
import copy
import json
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from measure import CORES, SHARED, WASHBOARD, header, measure, row

from washboard.cli.process import set_up_process
from washboard_plugins.sensitivity.features import extractor

PERTURBATIONS = "blur,noise,value_darker,distortion,fog"
LAYOUTS = {"as given": torch.contiguous_format, "channels last": torch.channels_last}
BATCH_SIZES = (4, 12)


def pass_seconds(network, layout, arguments):
    """For one image at the quicker batch size: the seconds on the clock, and of CPU time."""
    module = copy.deepcopy(network.module).eval().to(memory_format=layout)

    @torch.inference_mode()
    def forward(batch):
        module(batch)

    costs = []
    with ThreadPoolExecutor(arguments.workers) as pool:
        for size in BATCH_SIZES:
            batch = torch.randn(size, 3, *network.size).contiguous(memory_format=layout)
            list(pool.map(forward, [batch] * arguments.workers))
            batches = [batch] * (arguments.workers * arguments.passes // size)
            start = np.array([time.perf_counter(), time.process_time()])
            list(pool.map(forward, batches))
            spent = np.array([time.perf_counter(), time.process_time()]) - start
            costs.append(spent / (size * len(batches)))
    return np.min(costs, axis=0)


def whole_command(arguments):
    """Its cost, and how many images it needed features of."""
    with tempfile.TemporaryDirectory() as out:
        cost = measure(
            *(*WASHBOARD, "sensitivity", SHARED / "suites/steering.yaml", "--out", out),
            *("--set", f"scenarios={{timed: [{arguments.perturbations}]}}"),
            *("--features", arguments.features, "--limit", arguments.frames),
            *("--workers", arguments.workers),
        )
        curves = json.loads(Path(out, "sensitivity.json").read_text()).values()
    return cost, arguments.frames * (1 + sum(len(curve["fid"]) for curve in curves))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=100, help="at most 200")
    parser.add_argument("--features", default="timm:resnet18.a1_in1k")
    parser.add_argument("--perturbations", default=PERTURBATIONS)
    parser.add_argument("--workers", type=int, default=CORES)
    parser.add_argument("--passes", type=int, default=48, help="for each core, to time the peer")
    arguments = parser.parse_args()
    set_up_process()  # the peer too gets the command line's allocator settings
    torch.set_num_threads(1)
    network = extractor(arguments.features)
    before = {name: pass_seconds(network, layout, arguments) for name, layout in LAYOUTS.items()}
    cost, images = whole_command(arguments)
    header("network", "images", "passes, s", "sensitivity, s", "ratio", "ratio of CPU time")
    for name, layout in LAYOUTS.items():
        clock, cpu = images * (before[name] + pass_seconds(network, layout, arguments)) / 2
        row(name, images, clock, cost.seconds, cost.seconds / clock, cost.cpu_seconds / cpu)


if __name__ == "__main__":
    main()
