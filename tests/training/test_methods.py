from collections import Counter
from dataclasses import replace

import cv2
import numpy as np
import pytest
from scipy.ndimage import center_of_mass

import washboard as wb
from washboard_plugins.perturbations.chain import Chain
from washboard_plugins.tasks.segmentation.task import Segmentation
from washboard_plugins.train.command import TrainCommand
from washboard_plugins.train.method import Round
from washboard_plugins.train.methods._surprises import surprise
from washboard_plugins.train.methods.augmix import AugMix
from washboard_plugins.train.methods.gauntlet import Gauntlet
from washboard_plugins.train.methods.minmax import CLEAN_STAGE, MinMax, worst_levels
from washboard_plugins.train.nudges import Nudge
from washboard_plugins.train.setup import Setup

SCORES = {
    "clean": 90,
    "value_darker/4": 90,
    "red_lighter/2": 80,
    "red_lighter/5": 60,
    "red_darker/5": 30,
    "noise/1": 89,
}


@pytest.fixture(scope="module")
def trainer(road):
    command = TrainCommand(suite=road, workers=1)
    method = MinMax(steps=1000)
    with Setup.of(command, command.plan(), method).trainer() as opened:
        yield opened


def after(trainer, *rounds):
    """The course after rounds of (step, stage, loss, change in the scores)."""
    history = [
        Round(step=step, stage=stage, loss=loss, scores={n: s + by for n, s in SCORES.items()})
        for step, stage, loss, by in [(0, "start", None, 0), *rounds]
    ]
    return replace(trainer.course, history=history)


def shown(trainer, method, count):
    """What the first example of each of many draws shows of one image."""
    course, scene = after(trainer), trainer.feed.plan.scene(0)
    known = {
        course.example(scene, [one]).input.image.tobytes(): name
        for name, one in course.basis.items()
    } | {scene.image.tobytes(): "clean"}
    examples, rng = method.lesson(course).examples, np.random.default_rng(0)
    return Counter(known.get(examples(scene, rng)[0].input.image.tobytes()) for _ in range(count))


def test_a_channels_two_directions_are_one_factor(trainer):
    course = after(trainer)
    assert set(worst_levels(course)) == {"value_darker/4", "red_darker/5", "noise/1"}
    assert "red_lighter/2" in worst_levels(replace(course, sign=-1))


def test_minmax_shows_clean_data_and_the_worst_levels_evenly(trainer):
    counts = shown(trainer, MinMax(), 400)
    assert counts.keys() == {"clean", "value_darker/4", "red_darker/5", "noise/1"}
    assert min(counts.values()) > 70


def test_the_three_rules_that_stop_clean_fine_tuning(trainer):
    method, hardened = MinMax(rounds=1, clean_rounds=2, target_loss=0.5), (960, "min-max", 0.1, 5)
    assert method.lesson(after(trainer)).steps == 960
    first = method.lesson(after(trainer, hardened))
    assert (first.stage, first.steps) == (CLEAN_STAGE, 20)

    better = after(trainer, hardened, (980, CLEAN_STAGE, 1, 6))
    assert method.keeps(better) and method.lesson(better).steps == 20
    assert not method.keeps(after(trainer, hardened, (980, CLEAN_STAGE, 1, 4)))
    assert method.lesson(after(trainer, hardened, (980, CLEAN_STAGE, 0.4, 6))).steps == 0
    done = after(trainer, hardened, (980, CLEAN_STAGE, 1, 6), (1000, CLEAN_STAGE, 1, 7))
    assert method.lesson(done).steps == 0

    assert method.keeps(after(trainer, (960, "min-max", 9, -5)))
    assert MinMax(rounds=1, clean_rounds=0).lesson(after(trainer)).steps == 1000


def test_a_round_that_is_not_kept_is_undone(train, tmp_path):
    class Regretful(MinMax):
        name = "regretful"

        def keeps(self, course):
            return course.history[-1].stage != CLEAN_STAGE

    class Stopping(MinMax):
        name = "stopping"

        def lesson(self, course):
            return replace(super().lesson(course), steps=48 if len(course.history) == 1 else 0)

    undone = train(method=Regretful(rounds=1), steps=50)
    assert [(one.step, one.kept) for one in undone.log.rounds] == [
        (0, True),
        (48, True),
        (49, False),
    ]
    stopped = train(method=Stopping(rounds=1), steps=50, out=tmp_path / "stopped")
    assert undone.weights.read_bytes() == stopped.weights.read_bytes()


def test_gauntlet_draws_by_harm_and_between_levels(trainer):
    counts = shown(trainer, Gauntlet(chains=0, jitter=0), 600)
    assert counts["red_darker/5"] > 3 * counts["value_darker/4"] > 0
    assert counts[None] > 60 and counts["clean"] > 0


def test_gauntlet_moves_a_mask_with_its_nudge(trainer):
    mask = np.zeros((40, 60), np.int16)
    mask[10:30, 20:45] = 1
    scene = wb.Scene("a", np.dstack([255 * mask.astype(np.uint8)] * 3), label=mask)
    course = after(trainer)
    subject = replace(course.subject, task=Segmentation())
    basis = {"red_darker/5": course.basis["red_darker/5"]}
    course = replace(course, subject=subject, basis=basis, nudge=Nudge(subject.task))
    examples, rng = Gauntlet(jitter=0.3).lesson(course).examples, np.random.default_rng(0)
    made = [examples(scene, rng)[0] for _ in range(20)]
    assert sum((one.label != mask).mean() > 0.03 for one in made) > 8
    assert all(((one.input.image[..., 1] > 127) != (one.label == 1)).mean() < 0.005 for one in made)


def test_no_surprise_moves_a_pixel():
    image, rng = np.zeros((101, 121, 3), np.uint8), np.random.default_rng(0)
    image[30:41, 70:81] = 255
    changed = 0
    for seed in rng.integers(1 << 30, size=30):
        shown, blank = (surprise(each, np.random.default_rng(seed)) for each in (image, 0 * image))
        changed += not np.array_equal(shown, image)
        patch = cv2.absdiff(shown, blank).sum(axis=2)
        assert center_of_mass(patch) == pytest.approx((35, 75), abs=1)
    assert changed > 25


def test_a_chain_draws_anew_in_each_epoch(trainer):
    course, scene = trainer.course, trainer.feed.plan.scene(0)
    chain = wb.PerturbationAt(Chain(steps=[course.basis["noise/1"]]), 1)
    first, second = (course.perturbed(replace(scene, draw=n), [chain]).image for n in (1, 2))
    assert not np.array_equal(first, second)


def test_only_a_method_that_chains_says_so():
    assert "combined" in Gauntlet().caveat()
    assert not Gauntlet(chains=0, recolourings=0, surprises=0).caveat() and not MinMax().caveat()


def test_augmix_changes_the_image_and_never_shows_the_basis(trainer):
    counts = shown(trainer, AugMix(), 30)
    assert counts.keys() <= {None, "clean"} and counts[None] > 25


def test_batches_depend_on_the_step_but_not_on_the_workers(trainer):
    lesson = replace(Gauntlet().lesson(after(trainer)), steps=3)

    def pixels(workers, step):
        trainer.feed.workers = workers
        return [[e.input.image for e in batch] for batch in trainer.feed.batches(lesson, step)]

    assert np.shape(pixels(1, 0))[:2] == (3, 32)
    assert np.array_equal(pixels(1, 0), pixels(3, 0))
    assert not np.array_equal(pixels(1, 0), pixels(1, 3))


def test_pointwise_perturbations_are_so(trainer):
    rng = np.random.default_rng(0)
    image, order = rng.integers(0, 256, (64, 1, 3), np.uint8), rng.permutation(64)
    for cls in trainer.feed.plan.suite.registry.all(wb.Perturbation):
        if cls.pointwise:
            whole, part = (
                cls().apply(one, cls.levels[2], rng) for one in (image, image[order[:9]])
            )
            assert np.array_equal(whole[order[:9]], part), cls.name
