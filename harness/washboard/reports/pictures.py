"""Keeps a run's `pictures.json` in step with its records and its verdict."""

from contextlib import suppress

from washboard.errors import InputError, PluginError
from washboard.gallery import GALLERY, MAX_BYTES, Closeup, Focus, Gallery
from washboard.reports import digest
from washboard.reports.frames import draw_frames, focus_of, worst_frames
from washboard.results import Results
from washboard.running.engine import Engine
from washboard.running.pictures import draw_gallery
from washboard.scoring.scorer import Scorer
from washboard.tools.files import write_file
from washboard.tools.fingerprint import digest as hash_of

_MOST_CLOSEUPS, _FRAMES_IN_CLOSEUP, _CLOSEUP_SIDE = 5, 2, 640
_CLOSEUP_BYTES = 1_000_000


def keep_pictures(engine: Engine, scorer: Scorer, results: Results) -> None:
    """Draw what is missing, out of date or damaged. Call it before the reports are written."""
    folder, gallery = scorer.run.path, Gallery()
    with suppress(InputError):
        gallery = Gallery.of(folder)
    scores = hash_of(scorer.headline.name, scorer.cells.ids, scorer.per_sample)
    if gallery.scores != scores:
        scored = engine.on(scorer.cells.positions.tolist())
        gallery = draw_gallery(scored, scorer.per_sample, MAX_BYTES - _CLOSEUP_BYTES)
        gallery.scores = scores
    kept = {closeup.focus: closeup for closeup in gallery.closeups if closeup.fits(results)}
    focuses = _focuses(results)
    gallery.closeups = [
        kept.get(focus) or _closeup(engine, scorer, results, focus, len(focuses))
        for focus in focuses
    ]
    write_file(folder / GALLERY, gallery.model_dump_json())


def _focuses(results: Results) -> list[Focus]:
    """The gates that did not pass, and then the conditions that are clearly worse than before."""
    name, metric = results.headline, results.metrics[results.headline]
    gates = [focus_of(results, gate) for gate in digest.open_gates(results)[: 10 * _MOST_CLOSEUPS]]
    worse = [
        Focus(condition=result.condition.id, metric=name, order="baseline")
        for result in digest.changed(results)
        if digest.change_tone(result.change[name], metric) == "bad"
    ]
    return list(dict.fromkeys([*gates, *worse]))[:_MOST_CLOSEUPS]


def _closeup(
    engine: Engine, scorer: Scorer, results: Results, focus: Focus, closeups: int
) -> Closeup:
    try:
        frames = worst_frames(scorer, focus)[:_FRAMES_IN_CLOSEUP]
    except PluginError:  # a gate's metric need not score single samples
        frames = []
    budget = _CLOSEUP_BYTES // (2 * closeups * _FRAMES_IN_CLOSEUP)
    pictures = draw_frames(engine, scorer, focus.condition, frames, _CLOSEUP_SIDE, budget)
    against = Closeup.baseline_of(results, focus)
    return Closeup(focus=focus, against=against, pictures=pictures)
