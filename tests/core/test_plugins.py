import json
import os
import subprocess
import sys

import pytest
import torch

import washboard as wb
from support import BANDING, frames, suite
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


@pytest.mark.parametrize(
    ("check", "apply"),
    list(
        zip(
            PERTURBATION_CHECKS,
            [
                lambda image, strength: image[1:],
                lambda image, strength: image,
                lambda image, strength: image // 2,
                lambda image, strength: (
                    image ^ (os.urandom(1)[0] if strength else 0) ^ os.urandom(1)[0]
                ),
                lambda image, strength: image ^ __import__("random").getrandbits(3),
            ],
            strict=True,
        )
    ),
)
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
    assert (
        project.command("run", "suite.yaml", "--plugin", "banding.py", "--out", "a").returncode == 0
    )
    by_flag = json.loads((project.folder / "a/results.json").read_text())["conditions"]
    project.write(scenarios=scenarios, plugins=["banding.py"])
    results = project.run()
    assert results.score("banding/5") == by_flag["banding/5"]["scores"]["ma"]["value"]
    assert results.score("banding/5") < results.score("banding/1") - 20


def test_installed_packages_load_and_a_broken_one_is_named(project, tmp_path):
    package, site = tmp_path / "package", tmp_path / "site"
    package.mkdir()
    (package / "banding.py").write_text(BANDING)
    (package / "broken.py").write_text("import absent_module")
    (package / "pyproject.toml").write_text(
        """
        build-system = {requires = ["hatchling"], build-backend = "hatchling.build"}
        tool.hatch.build.only-include = ["banding.py", "broken.py"]
        [project]
        name = "washboard-banding"
        version = "1"
        entry-points.washboard = {a_broken_one = "broken", banding = "banding"}
        """
    )
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-build-isolation"]
    subprocess.run([*pip, "--target", site, package], check=True)
    project.write(scenarios={"mine": ["banding"]})
    done = project.command("run", "suite.yaml", env=os.environ | {"PYTHONPATH": str(site)})
    assert done.returncode == 0
    assert "banding/5" in done.stdout
    assert "a_broken_one" in done.stderr and "absent_module" in done.stderr


def test_two_plugins_with_one_name_are_an_error(tmp_path):
    (file := tmp_path / "mine.py").write_text(BANDING.replace('"banding"', '"fog"'))
    with pytest.raises(wb.InputError, match=r"Two plugins .* 'fog'.*mine\.py"):
        Registry([file])


def test_a_plugin_file_without_the_hook_is_an_error(tmp_path):
    (file := tmp_path / "mine.py").write_text(BANDING.replace("@wb.hookimpl", ""))
    with pytest.raises(wb.InputError, match="hookimpl"):
        Registry([file])


def test_every_kind_can_come_from_outside(tmp_path):
    class Hits(wb.Metric):
        name = "hits"

        def per_sample(self, records):
            return 100.0 * records["hit"]

    class Worst(wb.Summary):
        name = "worst"

        def summarise(self, scores, baseline):
            return scores.conditions.min(axis=1)

    class IsBright(wb.Task):
        name = "is_bright"
        default_metrics = (Hits,)

        def decode(self, output, views):
            return list(output > 0.3)

        def record(self, prediction, label):
            return {"hit": prediction == label}

    class Blobs(wb.Dataset):
        name = "blobs"

        def read(self):
            return wb.Data([wb.Sample(str(i), one, True) for i, (one, _) in enumerate(frames(5))])

    class Mean(wb.Model):
        name = "mean"

        def load(self, task, device):
            return wb.Network(lambda batch: batch.mean((1, 2, 3)))

    keys = suite(task="is_bright", dataset="blobs", model="mean", scenarios={"a": ["value_darker"]})
    results = wb.run(keys, plugins=[Hits, Worst, IsBright, Blobs, Mean], out=tmp_path)
    assert (results.score(), results.score("value_darker/1"), results.score("a", "worst")) == (
        100,
        100,
        0,
    )
