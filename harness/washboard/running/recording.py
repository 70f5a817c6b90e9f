"""The one way to resume: a folder of records, filled with only those that it lacks."""

import shutil
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from washboard.arrays import Array
from washboard.errors import InputError
from washboard.manifest import Manifest
from washboard.parts import write_part
from washboard.results import Results
from washboard.running.describing import condition_prints, describe
from washboard.running.engine import Engine, Wanted
from washboard.running.ledger import Ledger
from washboard.running.outcome import Probe
from washboard.running.replay import ELSEWHERE, REPLAY, Replay
from washboard.running.units import Rows, Unit, divide
from washboard.scoring.score import score
from washboard.scoring.scorer import Scorer
from washboard.store import MANIFEST, RECORDS, StoredRun, keyer
from washboard.suite.conditions import Condition
from washboard.tools.files import claim, refuse_to_replace
from washboard.tools.parallel import progress_bar

_FLUSH_SECONDS = 3


@dataclass(eq=False)
class Recorder:
    """A model and its folder. A record is reused only where it is known to be this model's."""

    engine: Engine
    folder: Path
    ledger: Ledger
    replay: Replay
    computed: int = 0
    """How many evaluations it has added to the folder."""
    finishes: bool = True
    """Set it to False if the work stops short on purpose, so that a later command resumes it."""

    @staticmethod
    @contextmanager
    def open(
        engine: Engine,
        folder: Path,
        command: str,
        *,
        reuse: bool = False,
        outputs: Iterable[str] = (),
    ) -> Iterator["Recorder"]:
        """Claim a folder for a command. `outputs` are the files that it will write there."""
        ledger = Ledger(command=command, model=engine.model_fingerprint)
        with claim(folder):
            stored = Ledger.read(folder)
            if stored is None and (folder / MANIFEST).exists():
                raise InputError(f"{folder} holds a run of an earlier Washboard. {ELSEWHERE}")
            if stored is None or stored.command != command:
                refuse_to_replace(folder, (*outputs, RECORDS, REPLAY), f"from `{command}`")
                ledger.write(folder)
            elif not _may_resume(folder, stored, engine, reuse):
                for name in (RECORDS, REPLAY):
                    shutil.rmtree(folder / name, ignore_errors=True)
                ledger.write(folder)
            recorder = Recorder(engine, folder, ledger, Replay(folder, reuse))
            yield recorder
            if recorder.finishes:
                recorder.finish()

    def finish(self) -> None:
        """Note that the work is whole. A model that runs the user's code starts afresh next time."""
        self.ledger.model_copy(update={"finished": True}).write(self.folder)

    def evaluate(
        self,
        conditions: Sequence[Condition] = (),
        positions: Sequence[int] | None = None,
        *,
        probe: Probe | None = None,
        wanted: Wanted | None = None,
        title: str | None = None,
    ) -> Scorer:
        """Score these samples, or all, when clean and under these conditions.

        `wanted` leaves out some of those cells, and `title` is for the progress bar.
        """
        chosen = self.engine if positions is None else self.engine.on(positions)
        perturbed = [condition for condition in conditions if condition.perturbation]
        with replace(chosen, probe=probe).under({"round": perturbed}) as engine:
            plan, cells = engine.plan, None
            if wanted:
                samples = range(len(plan.samples))
                rows = plan.suite.conditions
                cells = np.array([[wanted(at, condition) for at in samples] for condition in rows])
            manifest = describe(engine)
            if plan.sequence:  # a condition that holds still through a clip may have no interval
                manifest.condition_prints = condition_prints(engine)
            run = self.fill(engine, manifest, cells, title=title)
        return Scorer.of(run, plan.suite.registry)

    def results(self, scorer: Scorer) -> Results:
        """All the scores of what `evaluate` gave, as a run's results.json would hold them."""
        return score(scorer)

    def fill(
        self,
        engine: Engine,
        manifest: Manifest,
        wanted: Array | None = None,
        *,
        title: str | None = None,
    ) -> StoredRun:
        """Evaluate the cells of a (conditions, samples) mask that the folder lacks, or all."""
        present = StoredRun.of(self.folder, manifest).rows >= 0
        wanted = np.ones_like(present) if wanted is None else wanted
        self.replay.check(engine, manifest, wanted.sum(axis=1), present.sum(axis=1))
        missing = wanted & ~present
        if missing.any():
            self.ledger.write(self.folder)
        total, done = int(wanted.sum()), int((wanted & present).sum())
        bar = progress_bar(title or manifest.name, total, done=done, show=engine.settings.progress)

        def batches() -> Generator[Rows, None, None]:
            yield self.replay.add_witnesses(engine, manifest, missing)
            yield from engine.spread(Unit.rows, divide(engine, missing))

        with bar as advance:
            self._write(batches(), manifest, advance)
        return StoredRun.of(self.folder, manifest)

    def _write(
        self,
        batches: Generator[Rows, None, None],
        manifest: Manifest,
        advance: Callable[[int], None],
    ) -> None:
        keyed = keyer(manifest)
        unwritten: Rows = []
        flushed = time.monotonic()
        with closing(batches):
            try:
                for rows in batches:
                    unwritten += map(keyed, rows)
                    self.computed += len(rows)
                    advance(len(rows))
                    if unwritten and time.monotonic() - flushed > _FLUSH_SECONDS:
                        finished, unwritten, flushed = unwritten, [], time.monotonic()
                        write_part(self.folder / RECORDS, finished, manifest.versions)
            finally:
                if unwritten:
                    write_part(self.folder / RECORDS, unwritten, manifest.versions)


def _may_resume(folder: Path, stored: Ledger, engine: Engine, reuse: bool) -> bool:
    """Return False if the records are to be computed again. Another model's are an error."""
    if not any(folder.glob(f"{RECORDS}/*.parquet")):
        return False
    if stored.model != engine.model_fingerprint:
        raise InputError(
            f"{folder} holds another run: the model or its options changed. {ELSEWHERE}"
        )
    if reuse:
        return True
    unchanged = "If the model is unchanged, add --reuse."
    if stored.model is None:
        raise InputError(
            f"{folder} holds a run whose model cannot be fingerprinted, so it is never resumed "
            f"unasked. {unchanged} {ELSEWHERE}"
        )
    if stored.finished:
        return engine.self_contained and engine.repeatable
    if not engine.repeatable:
        raise InputError(
            f"{folder} holds an unfinished run, and a model that answers at random cannot be "
            f"recognised. {unchanged} {ELSEWHERE}"
        )
    return True
