"""Square Attack as a member of an ensemble, which gives up where it can no longer matter."""

import numpy as np

import washboard as wb
from washboard_plugins.perturbations.attacks._search import Search
from washboard_plugins.perturbations.attacks._squares import Square, Squares

_MOST_AT_ONCE = 16
_PIXELS_AT_ONCE = 50_000
_FEWEST_ROUNDS = 16
_SCHEDULE = 10_000  # the budget over which AutoAttack's squares shrink, though it stops half-way
_NEEDED = {64: 0.1, 256: 0.15, 512: 0.3, 1024: 0.45, 2048: 0.6}
"""After so many queries, the share of a useful gain that an attempt needs in order to go on."""
_NEARLY_BROKEN = 0.85
_REFINING_FROM = 1000  # the query of the schedule at which an attempt on the worst change starts


def search_with_squares(search: Search, queries: int) -> None:
    """Make one attempt, and up to three more on a sample that is nearly broken."""
    squares = Squares(search.low.cpu().numpy(), search.high.cpu().numpy(), search.view, search.rng)
    others_gain = search.harm - search.clean_harm
    _attempt(search, squares, squares.stripes(), range(queries), others_gain)
    for refine in (True, False, True):
        if not search.goal.all_or_none or search.progress < _NEARLY_BROKEN:
            return
        if refine:
            budget = range(_REFINING_FROM, _REFINING_FROM + queries // 2)
            _attempt(search, squares, search.worst.cpu().numpy(), budget, others_gain)
        else:
            _attempt(search, squares, squares.stripes(), range(queries), others_gain)


def _attempt(
    search: Search, squares: Squares, change: wb.Array, budget: range, others_gain: float
) -> None:
    """Try several squares in each round and keep the best. Others that hurt are tried again."""
    at_once = int(np.clip(_PIXELS_AT_ONCE // np.prod(search.view.size), 1, _MOST_AT_ONCE))
    harm = float(search.query(change[None])[0])
    promising: list[Square] = []
    for rounds, spent in enumerate(budget[1::at_once]):
        gain = harm - search.clean_harm
        if rounds >= _FEWEST_ROUNDS and _is_hopeless(search, spent, gain, others_gain):
            return
        count = min(at_once, budget.stop - spent)
        drawn = [_new_square(squares, change, spent) for _ in range(count - len(promising))]
        tried = (promising + drawn)[:count]
        trials = np.repeat(change[None], count, axis=0)
        for trial, square in zip(trials, tried, strict=True):
            squares.paint(trial, square)
        harms = search.query(trials).cpu().numpy()
        best = int(harms.argmax())
        promising = [tried[i] for i in np.flatnonzero(harms > harm) if i != best]
        if harms[best] > harm:
            harm, change = float(harms[best]), trials[best]


def _new_square(squares: Squares, change: wb.Array, spent: int) -> Square:
    """Return a square that changes every channel, since the model may read only one."""
    square = squares.draw(spent / _SCHEDULE)
    place = square.place
    painted = np.where(square.raised, squares.high[place], squares.low[place])
    return Square(place, square.raised ^ (painted == change[place]).all(axis=(0, 1)))


def _is_hopeless(search: Search, spent: int, gain: float, others_gain: float) -> bool:
    """Return whether an attempt is too far from breaking the sample, or from beating the others."""
    if not search.had_gradient or gain > 2 * others_gain:
        return False  # the gradients say nothing about how robust this sample is
    needed = max((share for after, share in _NEEDED.items() if spent >= after), default=0)
    if not needed:
        return False
    if search.goal.all_or_none:
        return gain < needed * (search.goal.enough - search.clean_harm)
    # Where harm has degrees, only beating the others counts, and that takes a stronger start.
    return gain < min(3 * needed, 1) * others_gain
