"""A package's plugins of every kind, written with the names that the manual shows."""

import numpy as np
from pydantic import Field

import washboard as wb
from washboard import tools
from washboard.reports.page import Section, Table, page


class Dim(wb.Perturbation):
    """Less light."""

    name = "dim"
    levels = (0.1, 0.8)

    def apply(self, image, strength, rng):
        return (image * (1 - strength)).astype(np.uint8)


class Night(wb.Bundle):
    """What happens after dark."""

    name = "night"
    members = ("dim",)


class Hits(wb.Metric):
    """The share of right answers."""

    name = "hits"

    def per_sample(self, records):
        return 100.0 * records["hit"]


class Worst(wb.Summary):
    """A scenario's lowest score."""

    name = "worst"

    def summarise(self, scores, baseline):
        return scores.conditions.min(axis=1)


class IsBright(wb.Task):
    """Say whether a frame is bright."""

    name = "is_bright"
    default_metrics = (Hits,)

    def decode(self, output, views):
        return list(output > 0.3)

    def record(self, prediction, label):
        return {"hit": prediction == label}


class Cards(wb.Dataset):
    """Light greys."""

    name = "cards"

    def read(self):
        cards = {grey: np.full((8, 8, 3), grey, np.uint8) for grey in range(150, 250, 10)}
        return wb.Data([wb.Sample(str(grey), card, True) for grey, card in cards.items()])


class Meter(wb.Model):
    """Averages the pixels."""

    name = "meter"

    def load(self, task, device):
        return wb.Network(lambda batch: batch.mean((1, 2, 3)), self_contained=True)


class Blind(wb.Audit):
    """Warns of a score of 0."""

    name = "blind"

    def findings(self, evidence):
        return [f"Blind under {c.id}." for c in evidence.conditions if evidence.score(c.id) == 0]


class Coin(wb.PublishedBaseline):
    """A tossed coin."""

    name = "coin"
    metric = "hits"
    clean = 50
    factors = {"dim": 50}
    level_count = 2


class Headline(wb.Report):
    """The clean score alone."""

    name = "headline"
    file = "headline.txt"

    def render(self, results):
        return f"{results.score():g}"


class Unchanged(wb.Method):
    """Clean images alone."""

    name = "unchanged"

    def examples(self, course, scene, rng):
        return [course.example(scene)]


class Greyness(wb.Predictor):
    """Learns a line from the frame's mean."""

    name = "greyness"
    benchmark = ("dim",)

    def signals(self, seen):
        return {"grey": float(seen.pixels.mean())}

    def fit(self, signals, scores, weights):
        return {"line": np.polyfit(signals["grey"], scores, 1)}

    def predict(self, parameters, signals):
        return np.polyval(parameters["line"], signals["grey"])


class Darken(wb.Attack):
    """Takes all the light that it may."""

    name = "darken"
    tasks = ("steering",)
    needs_gradients = False

    def attack(self, search):
        search.query(search.low[None])


class Sled(wb.Car):
    """It slides a centimetre to the side for each degree, on a run of ten metres."""

    half_width = 1

    def look(self):
        return wb.Scene(f"metre {self.distance}", np.full((8, 8, 3), 100, np.uint8))

    def steer(self, angle):
        self.offset += angle / 100
        self.distance += 1
        self.seconds += 0.1
        self.finished = self.distance == 10


class Slope(wb.Episode):
    opening = wb.Sample("slope", np.full((8, 8, 3), 100, np.uint8), 0.0)

    def cars(self, count):
        return [Sled() for _ in range(count)]

    def __fingerprint__(self):
        return "slope"


class Ice(wb.Simulator):
    """One straight slope."""

    name = "ice"

    def list_episodes(self, suite):
        return [Slope()]


class Weak(wb.SuiteCommand):
    """List the conditions that score under a bar."""

    name = "weak"
    suite_keys = wb.Options

    bar: float = Field(50, ge=0, description="In percent.")

    def run(self):
        with self.engine() as engine, self.recorder(engine, "weak.html") as recorder:
            scorer = recorder.evaluate(engine.plan.suite.conditions)
            scores = {condition.id: scorer.score(condition.id) for condition in scorer.conditions}
            weak = {name: score for name, score in scores.items() if score < self.bar}
            table = Table(["Condition", "Score"], list(weak.items()))
            tools.write_file(
                recorder.folder / "weak.html", page("Weak", [Section("Under", [table])])
            )
        return weak

    def show(self, result):
        tools.say(f"Weak: {', '.join(result)}")
        return 1 if result else 0


@wb.hookimpl
def washboard_plugins():
    kinds = [Dim, Night, Hits, Worst, IsBright, Cards, Meter, Blind, Coin, Headline]
    return [*kinds, Unchanged, Greyness, Darken, Ice, Weak]
