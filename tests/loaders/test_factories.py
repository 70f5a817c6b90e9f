"""Models that the user's own code builds."""

import numpy as np
import pytest
import torch

import washboard as wb
from washboard_plugins.models.callable import PythonCallable
from washboard_plugins.models.torch import TorchModule
from washboard_plugins.tasks.steering.task import Steering

CODE = """
import functools
import torch

class Sum(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.step, self.total = torch.nn.Parameter(torch.rand(1)), 0

    def forward(self, batch):
        self.total = self.total + self.step
        return self.total

def untrained():
    return Sum()

def trained():
    module = Sum()
    module.load_state_dict({"step": torch.ones(1)})
    return module

class Counter:
    count = 0

    def predict(self, batch):
        self.count += 2
        return [self.count]

def counter():
    return Counter().predict

def shared_counter(counter=Counter()):
    return counter.predict

shared_sum = functools.cache(Sum)
"""


@pytest.fixture
def code(tmp_path):
    (tmp_path / "net.py").write_text(CODE)
    torch.save({"step": torch.tensor([2.0])}, tmp_path / "w.pt")
    return tmp_path / "net.py"


def two_clips(model):
    subject = wb.Subject.load(model, Steering(model={"unit": "degrees"}), "cpu")
    frame = subject.prepare(wb.Scene("a", np.zeros((2, 2, 3), np.uint8)))
    with subject.network.running():
        clips = subject.for_clip(), subject.for_clip()
        return [clip.advance(frame) for _ in range(2) for clip in clips]


def test_each_clip_gets_a_fresh_instance_with_the_weights(code):
    module = TorchModule(factory=f"{code}:Sum", weights=code.with_name("w.pt"), stateful=True)
    function = PythonCallable(factory=f"{code}:counter", stateful=True)
    assert two_clips(module) == two_clips(function) == [2, 2, 4, 4]


@pytest.mark.parametrize(
    ("loader", "name"), [(TorchModule, "shared_sum"), (PythonCallable, "shared_counter")]
)
def test_a_factory_that_hands_out_one_instance_cannot_be_stateful(code, loader, name):
    with pytest.raises(wb.InputError, match="the same object each time"):
        two_clips(loader(factory=f"{code}:{name}", stateful=True))


@pytest.mark.parametrize(("name", "warned"), [("Sum", 1), ("untrained", 1), ("trained", 0)])
def test_any_factory_that_leaves_random_weights_is_called_untrained(code, name, warned):
    state = torch.get_rng_state()
    network = TorchModule(factory=f"{code}:{name}").load("steering", "cpu")
    assert sum("random values in step" in finding for finding in network.findings) == warned
    assert state.equal(torch.get_rng_state()) and not network.self_contained


def test_init_needs_no_name_for_a_file_with_one_definition(code):
    assert TorchModule.recognise(str(code)) is None
    code.write_text("def _helper(): ...\ndef steer(batch): ...")
    assert PythonCallable.recognise(str(code)) == {"function": wb.CodeReference(code, "steer")}
