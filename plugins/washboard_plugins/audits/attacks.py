"""Signs that an attack failed where the model did not hold (Carlini et al., 2019)."""

from collections.abc import Iterator, Sequence
from itertools import permutations

import washboard as wb

_ERROR_RATE = 0.05  # over all comparisons together
_ATTACKS = {"fgsm", "pgd", "square"}
_NOISES = {"calibrated_gaussian", "salt_and_pepper"}
_ADVICE = {
    "steps": "PGD should be the stronger. Try more `steps` or `restarts`, or another `step_size`.",
    "noise": "Random noise should not beat an attack. The gradients may mislead: try `square` "
    "with more `queries`, or another `surrogate`.",
    "rise": "A larger epsilon should not help the model. Try `pgd` with more `steps`, or `square`.",
}


class AttackSanity(wb.Audit):
    """Flags PGD weaker than FGSM, noise stronger than an attack, or a score rising with epsilon."""

    name = "attack_sanity"

    def findings(self, evidence: wb.Evidence) -> Iterator[str]:
        pairs = [
            (reason, attack, other)
            for attack, other in permutations(evidence.conditions, 2)
            if attack.perturbation in _ATTACKS and (reason := _must_beat(attack, other))
        ]
        failures: dict[tuple[str, str], list[tuple[str, str]]] = {}
        for reason, attack, other in pairs:
            if evidence.p_worse(other.id, attack.id) < _ERROR_RATE / len(pairs):
                failures.setdefault((attack.name, reason), []).append((attack.id, other.id))
        for (name, reason), found in failures.items():
            yield f"{name} cannot be trusted: {_widest(found, evidence)} {_ADVICE[reason]}"


def _must_beat(attack: wb.ConditionInfo, other: wb.ConditionInfo) -> str:
    """Why `attack` should hurt at least as much as `other`, if it should."""
    if other.id == wb.CLEAN or (other.name == attack.name and other.strength < attack.strength):
        return "rise"
    # Rounding takes away a small epsilon, so it is compared only with its like.
    if other.strength != attack.strength or not _alike(attack, other, "rounded"):
        return ""
    if other.perturbation in _NOISES:
        return "noise"
    stepwise = (attack.perturbation, other.perturbation) == ("pgd", "fgsm")
    return "steps" if stepwise and _alike(attack, other, "surrogate") else ""


def _alike(first: wb.ConditionInfo, second: wb.ConditionInfo, option: str) -> bool:
    return (first.options.get(option) or None) == (second.options.get(option) or None)


def _widest(pairs: Sequence[tuple[str, str]], evidence: wb.Evidence) -> str:
    attack, other = max(pairs, key=lambda ids: abs(evidence.score(ids[0]) - evidence.score(ids[1])))
    more = f", as in {len(pairs) - 1} more such pairs" if len(pairs) > 1 else ""
    return (
        f"{evidence.headline.name} is {evidence.score(attack):.1f} under {attack} but "
        f"{evidence.score(other):.1f} under {other}, by more than sampling noise{more}."
    )
