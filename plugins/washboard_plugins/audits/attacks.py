"""Signs that an attack failed where the model did not hold (Carlini et al., 2019).

A perturbation takes part by saying that it is `adversarial`. It may also list the attacks that it
`outdoes` at the same strength, and give `advice` on making it stronger.
"""

from collections.abc import Iterator, Sequence
from itertools import permutations

import washboard as wb
from washboard import tools
from washboard_plugins.perturbations.attacks.ensemble import NO_GRADIENT

_ERROR_RATE = 0.05  # over all comparisons together
_RISE = "A stronger attack should not help the model."
_NOISE = "Random noise should not beat an attack, unless the gradients mislead it."
_OUTDONE = "It should be the stronger of the two."


class AttackSanity(wb.Audit):
    """Flags an attack that is beaten by noise or a lesser attack, or that helps as it grows."""

    name = "attack_sanity"

    def findings(self, evidence: wb.Evidence) -> Iterator[str]:
        yield from _weak_attacks(evidence)
        blind = [c.id for c in evidence.conditions if evidence.measures(c.id).get(NO_GRADIENT)]
        if blind:
            yield (
                f"Under {tools.abridge(blind)}, some samples held where there was no gradient to "
                "follow. Queries alone find far less on large images, so the score may be too good. "
                "Attack the torch model, without any step that thresholds or detaches its input."
            )


def _weak_attacks(evidence: wb.Evidence) -> Iterator[str]:
    plugins = {condition.id: evidence.plugin(condition.id) for condition in evidence.conditions}
    attacks = {name for name, plugin in plugins.items() if plugin and plugin.adversarial is True}
    pairs = []
    for attack, other in permutations(evidence.conditions, 2):
        if attack.id in attacks:
            outdone = getattr(plugins[attack.id], "outdoes", ())
            is_noise = bool(plugins[other.id]) and other.id not in attacks
            reason = _must_beat(attack, other, outdone, is_noise)
            if reason:
                pairs.append((reason, attack, other))
    failures: dict[tuple[str, str], list[tuple[str, str]]] = {}
    for reason, attack, other in pairs:
        if evidence.p_worse(other.id, attack.id) < _ERROR_RATE / len(pairs):
            failures.setdefault((attack.name, reason), []).append((attack.id, other.id))
    for (name, reason), found in failures.items():
        advice = getattr(plugins[found[0][0]], "advice", "Try `auto`.")
        yield f"{name} cannot be trusted: {_widest(found, evidence)} {reason} {advice}"


def _must_beat(
    attack: wb.ConditionInfo, other: wb.ConditionInfo, outdone: Sequence[str], is_noise: bool
) -> str:
    """Return why `attack` should hurt at least as much as `other`, if it should."""
    if other.id == wb.CLEAN or (other.name == attack.name and other.strength < attack.strength):
        return _RISE
    same_size = (other.strength, other.unit) == (attack.strength, attack.unit)
    # Rounding takes away a small epsilon, so it is compared only with its like.
    if not (same_size and attack.unit == "epsilon" and _alike(attack, other, "rounded")):
        return ""
    if is_noise:
        return _NOISE
    # A bound on the RMS allows every change that the same bound on each pixel does, and more.
    as_free = other.options.get("norm") != "l2" or _alike(attack, other, "norm")
    comparable = as_free and _alike(attack, other, "surrogate")
    return _OUTDONE if comparable and other.perturbation in outdone else ""


def _alike(first: wb.ConditionInfo, second: wb.ConditionInfo, option: str) -> bool:
    return (first.options.get(option) or None) == (second.options.get(option) or None)


def _widest(pairs: Sequence[tuple[str, str]], evidence: wb.Evidence) -> str:
    attack, other = max(pairs, key=lambda ids: abs(evidence.score(ids[0]) - evidence.score(ids[1])))
    more = f", as in {len(pairs) - 1} more such pairs" if len(pairs) > 1 else ""
    return (
        f"{evidence.headline.name} is {evidence.score(attack):.1f} under {attack} but "
        f"{evidence.score(other):.1f} under {other}, by more than sampling noise{more}."
    )
