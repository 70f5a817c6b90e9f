"""Time detection, segmentation and classification beside their forward passes alone.

python benchmarks/tasks.py [TASK=SAMPLES ...]

The peer is the loaded model in plain torch, on ready batches and every core, at the best of three
batch sizes. It is timed before and after the run.
"""

import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from unittest.mock import patch

import torch
from measure import CORES, SHARED, header, row

import washboard as wb
from washboard.cli.process import set_up_process

ALL_117 = "scenarios={single: [basic], combined: [combined], unseen: [unseen]}"
CASES = {
    "detection": (ALL_117, 48),
    "segmentation": (ALL_117, 21),
    "classification": ("scenarios={corruptions: [imagenet_c]}", 24),
}


def forward_seconds(suite: object, options: dict) -> float:
    """For one image."""
    plan = wb.SuiteCommand(suite=suite, **options).plan()
    subject = plan.suite.model.load(plan.task, "cpu")
    image = subject.preprocessing.batch([subject.prepare(plan.scene(0)).image])
    module, best = subject.network.function.eval(), float("inf")
    torch.set_num_threads(CORES)
    for size in (4, 12, 32):
        batch, calls = torch.from_numpy(image).repeat(size, 1, 1, 1), 96 // size
        with torch.inference_mode():
            module(batch)
            start = time.perf_counter()
            for _ in range(calls):
                module(batch)
        best = min(best, (time.perf_counter() - start) / (size * calls))
    return best


def timed_run(suite: object, options: dict) -> tuple[float, int, Counter]:
    """The run's seconds, its evaluations, and the processor seconds of its stages."""
    spent = Counter()

    def metered(owner: object, name: str, stage: str) -> object:
        original = getattr(owner, name)

        def call(*arguments: object, **keywords: object) -> object:
            start = time.thread_time()
            try:
                return original(*arguments, **keywords)
            finally:
                spent[stage] += time.thread_time() - start

        return patch.object(owner, name, call)

    with ExitStack() as stack, tempfile.TemporaryDirectory() as out:
        for meter in (
            (wb.Subject, "prepare", "resize"),
            (wb.Subject, "output", "model"),
            (wb.Subject, "decode", "decode"),
            (wb.Engine, "rows", "match"),
        ):
            stack.enter_context(metered(*meter))
        start, used = time.perf_counter(), time.process_time()
        results = wb.run(suite, out=out, progress=False, **options)
        seconds, used = time.perf_counter() - start, time.process_time() - used
    spent["perturb and the rest"] = used - spent.total()
    return seconds, results.samples * len(results.conditions), spent


def main() -> None:
    set_up_process()  # the peer too gets the command line's allocator settings
    sizes = dict(argument.split("=") for argument in sys.argv[1:]) or dict.fromkeys(CASES)
    header("task", "evaluations", "forward passes, s", "run, s", "ratio", "where the time goes")
    for task, size in sizes.items():
        scenarios, default = CASES[task]
        suite = SHARED / "suites" / f"{task}.yaml"
        options = {"set": [scenarios], "limit": int(size or default)}
        before = forward_seconds(suite, options)
        seconds, count, spent = timed_run(suite, options)
        peer = count * (before + forward_seconds(suite, options)) / 2
        shares = (f"{stage} {used / spent.total():.0%}" for stage, used in spent.most_common())
        row(task, count, peer, seconds, seconds / peer, ", ".join(shares))


if __name__ == "__main__":
    main()
