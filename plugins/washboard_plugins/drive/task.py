"""Driving: a steering model's task in a closed loop, where each sample is a whole episode."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import washboard as wb
from washboard import tools
from washboard_plugins.drive.metrics import Interventions, LateralError, OfflineAccuracy, Unaided
from washboard_plugins.drive.simulator import Episode, NoRecording
from washboard_plugins.drive.trip import Trip
from washboard_plugins.tasks.steering.task import Steering


@dataclass(frozen=True)
class Opening:
    """A sample's image, which shows an episode's first frame and is hashed as the whole episode."""

    episode: Episode

    def __call__(self) -> Any:
        image = self.episode.opening.image
        return image() if callable(image) else image


def episode_of(sample: wb.Sample) -> Episode:
    if not isinstance(sample.image, Opening):
        raise wb.InputError("This command works on single frames. Give it `task: steering`.")
    return sample.image.episode


class Driving(Steering, wb.EpisodeTask):
    """Keep a car in its lane, in the simulator that the suite's `drive` section names."""

    name = "driving"
    default_metrics = (Interventions, LateralError, Unaided, OfflineAccuracy)  # type: ignore[assignment]
    section = "drive"
    default_dataset = NoRecording.name

    @property
    def frame_task(self) -> str:
        return Steering.name

    @property
    def sign(self) -> int:
        """Turns an angle of the model or the dataset into one where right is positive, and back."""
        return -1 if self.dataset.positive == "left" else 1

    def check(self, *, labelled: bool) -> None:
        super().check(labelled=False)  # a simulator has no dataset, and so no unit for one

    def parse(self, raw: Any) -> float:
        super().check(labelled=True)
        return super().parse(raw)

    def episodes(self, suite: "wb.Suite") -> "wb.Plan":
        with tools.located(suite.place):
            _check_suite(suite)
        simulator = suite.sections[self.section]
        with tools.blame(f"The {simulator.name} simulator failed"):
            episodes = simulator.list_episodes(suite)
        samples = [
            replace(episode.opening, image=Opening(episode), group=episode.opening.id)
            for episode in episodes
        ]
        if not samples or len({sample.id for sample in samples}) < len(samples):
            raise wb.PluginError(f"{simulator.name} must give episodes, each with its own id.")
        task = wb.replaced(self, dataset=suite.dataset.keys)
        task = wb.replaced(task, model=suite.model.keys) if suite.model else task
        return wb.Plan(suite, task, samples, sequence=True)

    def play(
        self, engine: "wb.Engine", cells: Sequence[tuple[int, "wb.Condition"]]
    ) -> Iterator[list["wb.Outcome"]]:
        from washboard_plugins.drive._loop import play

        if engine.probe:
            raise wb.InputError("This command measures single frames. Give it `task: steering`.")
        return play(engine, cells)

    def illustrate(self, scorer: "wb.Scorer", engine: "wb.Engine | None") -> None:
        from washboard_plugins.drive._pictures import keep_pictures

        keep_pictures(scorer, engine)

    def record(self, prediction: Trip | float, label: float) -> wb.Record:
        if isinstance(prediction, Trip):
            return prediction.record(self)
        return super().record(prediction, label)

    def draw(self, picture: wb.Image, scale: float, label: Any, prediction: Any) -> wb.Image:
        return super().draw(picture, scale, None, prediction)

    def caption(self, label: Any, prediction: Any) -> str:
        return f"its first frame, {super().caption(None, prediction)}"

    def key(self, label: Any, prediction: Any) -> Mapping[str, Sequence[int]]:
        return super().key(None, prediction)

    def prediction_in(self, record: wb.Record) -> Any:
        return None

    def truth(self, records: wb.Records) -> dict[str, wb.Array]:
        return {}

    def floor(self, clean: wb.Records) -> Any:
        return None

    def findings(self, clean: wb.Records) -> list[str]:
        return []


def _check_suite(suite: "wb.Suite") -> None:
    if Driving.section not in suite.sections:
        raise wb.InputError(
            "driving needs a `drive` section, whose `type` names a simulator. "
            "`washboard list simulators` shows them."
        )
    for metric in suite.metrics:
        if not metric.needs_labels:
            raise wb.InputError(f"{metric.name} compares single frames, not drives. Remove it.")
    for condition in suite.conditions:
        plugin = condition.perturbation
        if plugin and plugin.replaces_image:
            raise wb.InputError(
                f"{condition.name} replaces each frame with a stored one, which cannot follow the "
                "car. Leave it out of the suite that you drive."
            )
        if plugin and plugin.reads_other_samples:
            raise wb.InputError(
                f"{condition.name} learns from the samples, which here are episodes. Give it what "
                "it would learn, such as a patch's `image`, or leave it out."
            )
