import re
from dataclasses import dataclass
from statistics import NormalDist

import pytest

import washboard as wb
from washboard_plugins.audits.attacks import AttackSanity
from washboard_plugins.tasks.classification.metrics import Top1


@dataclass
class Evidence:
    """Scores whose differences have a standard error of 1."""

    scores: dict
    registry: object
    headline = Top1()

    @property
    def conditions(self):
        for id in self.scores:
            name, _, strength = id.partition("@")
            plugin, _, option = name.partition("+")
            options = {option: "l2" if option == "norm" else True} if option else {}
            yield wb.ConditionInfo(
                id=id,
                name=name,
                perturbation=plugin,
                strength=strength or 0,
                options=options,
                unit="strength" if plugin == "blur" else "epsilon",
            )

    def plugin(self, condition):
        return self.registry.find(wb.Perturbation, re.split("[+@]", condition)[0])

    def measures(self, condition):
        return {}

    def score(self, condition):
        return self.scores[condition]

    def p_worse(self, condition, than):
        return NormalDist().cdf(self.scores[condition] - self.scores[than])


SOUND = {"clean": 90, "calibrated_gaussian@8": 80, "fgsm@2": 60, "fgsm@8": 40, "pgd@8": 10}


@pytest.mark.parametrize(
    ("changes", "finding"),
    [
        ({}, None),
        ({"pgd@8": 42}, None),
        ({"pgd@8": 50}, "top1 is 50.0 under pgd@8 but 40.0 under fgsm@8"),
        ({"pgd+surrogate@8": 50}, None),
        ({"calibrated_gaussian@8": 30}, "Random noise should not beat"),
        ({"salt_and_pepper@32": 5}, None),
        ({"fgsm@8": 70}, "70.0 under fgsm@8 but 60.0 under fgsm@2"),
        ({"fgsm@2": 99}, "under clean"),
        ({"auto@8": 20}, "20.0 under auto@8 but 10.0 under pgd@8"),
        ({"square@8": 0}, "10.0 under pgd@8 but 0.0 under square@8"),
        ({"auto@8": 9, "pgd+norm@8": 0}, None),
        ({"blur@8": 1}, None),
        ({"blur@1": 10, "blur@2": 80}, None),
    ],
)
def test_only_a_clear_fault_is_flagged(registry, changes, finding):
    findings = list(AttackSanity().findings(Evidence(SOUND | changes, registry)))
    assert [finding in line for line in findings] == ([True] if finding else [])
