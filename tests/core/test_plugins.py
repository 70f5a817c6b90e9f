import contextlib
import inspect
import json
import os
import random

import pytest
import torch

import washboard as wb
from support import BANDING
from washboard.cli import execute
from washboard.registry import Registry
from washboard.suite.conditions import expand
from washboard.suite.sections import Sections
from washboard.testing import PERTURBATION_CHECKS

# What a perturbation cannot do without.
NEEDS = {
    "apgd": {"steps": 2},
    "auto": {"members": [{"type": "push_positive", "steps": 2}]},
    "patch": {"steps": 0},
    "chain": {"steps": ["fog/2", "noise@9", "distortion/2"]},
    "albumentations": {"transform": "GaussNoise"},
    "pgd": {"steps": 2},
    "square": {"queries": 30},
}
OWN_TESTS = {"prerendered", "released_corruption"}  # they need files, or one size
REGISTRY = Registry()


class Brightness(torch.nn.Module):
    def forward(self, batch):
        return batch.mean((1, 2, 3)) * 9


@pytest.fixture(scope="module")
def subject():
    task = REGISTRY.get(wb.Task, "steering")(model={"unit": "degrees"})
    subject = wb.Subject(
        wb.Model(height=8, width=8, interpolation="area"), wb.TorchNetwork(Brightness()), task
    )
    with subject.network.running():
        yield subject


@pytest.mark.parametrize("check", PERTURBATION_CHECKS)
@pytest.mark.parametrize(
    "name", [p.name for p in REGISTRY.all(wb.Perturbation) if p.name not in OWN_TESTS]
)
def test_every_perturbation_keeps_the_contract(name, check, subject):
    entry = {"type": name, **NEEDS.get(name, {})}
    check(next(expand(Sections(REGISTRY, subject.task), entry)).perturbation, subject)


FAULTS = [
    lambda image, strength: image[1:],
    lambda image, strength: image,
    lambda image, strength: image // 2,
    lambda image, strength: image ^ (os.urandom(1)[0] if strength else 0) ^ os.urandom(1)[0],
    lambda image, strength: image ^ random.getrandbits(3),
]


@pytest.mark.parametrize(("check", "apply"), list(zip(PERTURBATION_CHECKS, FAULTS, strict=True)))
def test_each_contract_check_can_fail(check, apply):
    class Faulty(wb.Perturbation):
        name = "faulty"
        levels = (1, 2, 3)

        def apply(self, image, strength, rng):
            return apply(image, strength)

    with pytest.raises(AssertionError):
        check(Faulty())


def test_a_plugin_file_works_by_flag_and_from_a_suite(project):
    (project.folder / "banding.py").write_text(BANDING)
    scenarios = {"mine": [{"type": "banding", "period": 1}]}
    project.write(scenarios=scenarios)
    with contextlib.chdir(project.folder):
        assert execute(["run", "suite.yaml", "--plugin", "banding.py", "--out", "a"]) == 0
    by_flag = json.loads((project.folder / "a/results.json").read_text())["conditions"]
    project.write(scenarios=scenarios, plugins=["banding.py"])
    results = project.run()
    assert results.score("banding/5") == by_flag["banding/5"]["scores"]["ma"]["value"]
    assert results.score("banding/5") < results.score("banding/1") - 20


def test_two_plugins_with_one_name_are_an_error(tmp_path):
    file = tmp_path / "mine.py"
    file.write_text(BANDING.replace('"banding"', '"fog"'))
    with pytest.raises(wb.InputError, match=r"Two plugins .* 'fog'.*mine\.py"):
        Registry([file])


def test_a_plugin_file_may_be_listed_beside_its_installed_copy(tmp_path, monkeypatch):
    site, file = tmp_path / "site", tmp_path / "installed_banding.py"
    (site / "banding-1.dist-info").mkdir(parents=True)
    (site / "banding-1.dist-info/METADATA").write_text("Name: banding")
    (site / "banding-1.dist-info/entry_points.txt").write_text(f"[washboard]\nb = {file.stem}")
    for copy in (file, site / file.name):
        copy.write_text(BANDING)
    monkeypatch.syspath_prepend(site)
    assert inspect.getfile(Registry([file]).get(wb.Perturbation, "banding")) == str(file)
    file.write_text(BANDING.replace("0.9", "1.0"))
    with pytest.raises(wb.InputError, match="Two plugins"):
        Registry([file])


def test_a_plugin_file_without_the_hook_is_an_error(tmp_path):
    file = tmp_path / "mine.py"
    file.write_text(BANDING.replace("@wb.hookimpl", ""))
    with pytest.raises(wb.InputError, match="hookimpl"):
        Registry([file])
