"""Reads a dataset's samples as a run would."""

from washboard.plan import Plan
from washboard.suite.suite import load_suite


def read(dataset=None, task="steering", **section):
    model = {"type": "callable", "function": "a:b"} | ({"unit": 1} if task == "steering" else {})
    suite = {"task": task, "dataset": section, "model": model}
    return Plan.read(load_suite(suite, dataset=dataset))
