"""Models that must not get a green gate, and some that must."""

import numpy as np
import PIL.Image
import pytest
from scipy import stats

import washboard as wb
from gates_kit import SIDE, classifier, classify, darkest, dataset, digit, failed, numbers, run
from washboard.scoring.bounds import allowance

CONDITIONS = ["clean", "blue_darker/1", "blue_darker/5"]
NAMES = ["car", "person"]


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return classify(tmp_path_factory.mktemp("base"), 200)


def in_the_dark(every):
    return classifier(lambda number, dark: dark & (number % every == 0))


def boxes(number):
    car, person = [0, 0, 5 + number % 3, 7], [9, 9, 12, 13 + number % 3]
    return {"boxes": [car, person], "labels": NAMES}


def detector(find=(0, 1), look=numbers):
    def predict(batch):
        return [
            {
                "boxes": np.array(boxes(number)["boxes"], float)[list(find)],
                "scores": np.full(len(find), 0.9),
                "labels": np.array(find, int),
            }
            for number in look(batch)
        ]

    return predict


def detect(out, model, classes=NAMES, label=boxes, **options):
    keys = {"model_keys": {"classes": classes}, "dataset_keys": label and {"classes": NAMES}}
    return run(out, "detection", dataset(40, label), model, **keys, **options)


def mask(number):
    ids = np.zeros((SIDE, SIDE), np.uint8)
    ids[5 + number % 4 :] = 1
    ids[12:15, : 2 + number % 3] = 2
    ids[0, :3] = 3
    return ids


def segmenter(batch):
    return np.stack([mask(number).clip(max=2) for number in numbers(batch)])


def segment(out, model=segmenter, label=mask, dataset_keys=None, **options):
    classes = {"classes": ["sky", "road", "person"]}
    legend = classes | {"ids": {0: "sky", 1: "road", 2: "person", 3: "sky"}} | (dataset_keys or {})
    keys = {"model_keys": classes, "dataset_keys": label and legend}
    return run(out, "segmentation", dataset(40, label), model, **keys, **options)


def steer(out, model, label=None, **options):
    keys = {"model_keys": {"unit": "degrees"}, "dataset_keys": {"unit": "degrees"}}
    return run(out, "steering", dataset(40, label), model, **keys, **options)


def test_a_dead_class_fails_where_the_mean_hides_it(tmp_path):
    """One class of 50 is 2 points of the whole, which a tolerance of 3 lets pass."""
    data = dataset(1000, lambda number: number % 50)

    def model(dead):
        def predict(batch):
            answers = numbers(batch) % 50
            return np.eye(50)[answers + (darkest(batch) & (answers == dead))]

        return predict

    base = classify(tmp_path / "base", model=model(None), data=data)
    results = classify(tmp_path / "out", model=model(7), data=data, baseline=base)
    assert failed(results) == {("blue_darker/5", "class 7")} and results.exit_code == 1
    (gate,) = (gate for gate in results.gates if gate.status != "passed")
    assert (gate.baseline.value, gate.score.value, gate.samples) == (100, 0, 20)
    assert wb.check(results, gates=[{"class": "class 7", "max_drop": 100}]).verdict == "passed"


def test_a_class_never_makes_a_run_inconclusive(base, tmp_path):
    model = classifier(lambda number, dark: dark & np.isin(number, [0, 13, 26]))
    results = classify(tmp_path, 200, model, baseline=base)
    assert results.conditions["blue_darker/5"].classes["class 0"].change["top1"].value < -10
    assert results.verdict == "passed"


def test_a_detector_that_lost_or_renamed_a_class_never_passes(tmp_path):
    base = detect(tmp_path / "base", detector())
    blind = detect(tmp_path / "blind", detector([0]), baseline=base)
    assert failed(blind) >= {(condition, "person") for condition in CONDITIONS}
    for classes in (["car"], ["car", "pedestrian"]):
        with pytest.raises(wb.InputError, match=r"person \(40 before, 0 now\)"):
            detect(tmp_path / str(len(classes)), detector([0]), classes, baseline=base)


def test_a_segmenter_is_compared_on_the_same_pixels_only(tmp_path):
    base = segment(tmp_path / "base")
    blind = segment(tmp_path / "blind", lambda b: segmenter(b).clip(max=1), baseline=base)
    assert ("clean", "person") in failed(blind)
    for name, ignored in {"person": "person", "sky": 3}.items():
        with pytest.raises(wb.InputError, match=f"different objects or pixels of {name}"):
            segment(tmp_path / name, dataset_keys={"ignore": [ignored]}, baseline=base)


def first(batch):
    return 0 * numbers(batch)


@pytest.mark.parametrize(
    ("evaluate", "good", "bad", "words"),
    [
        (steer, lambda b: numbers(b) - 20.0, lambda b: np.zeros(len(b)), "same answer"),
        (steer, lambda b: numbers(b) - 20.0, lambda b: numbers(b) % 2 * 1e-3, "than a constant"),
        (detect, detector(), detector([0]), "no longer hold person"),
        (detect, detector(), detector(look=first), "same answer"),
        (segment, segmenter, lambda b: np.stack([mask(1).clip(max=2)] * len(b)), "same answer"),
        (segment, segmenter, lambda b: segmenter(b).clip(max=1), "no longer hold person"),
    ],
)
def test_without_labels_a_constant_or_a_vanished_class_fails(tmp_path, evaluate, good, bad, words):
    base = evaluate(tmp_path / "base", good, label=None)
    assert wb.check(base, baseline=base).verdict == "passed"
    results = evaluate(tmp_path / "out", bad, label=None, baseline=base)
    assert results.score("blue") == 100 and results.verdict == "failed"
    assert words in results.gates[-1].message


@pytest.mark.parametrize(
    ("evaluate", "good", "constant"),
    [
        (steer, lambda b: numbers(b) - 20.0, lambda b: np.radians(numbers(b) - 20.0)),
        (detect, detector(), detector(look=first)),
        (segment, segmenter, lambda b: np.stack([mask(1).clip(max=2)] * len(b))),
    ],
)
def test_a_constant_meets_no_minimum_on_its_consistency(tmp_path, evaluate, good, constant):
    options = {"label": None, "keys": {"gates": [{"min": 90}]}}
    assert evaluate(tmp_path / "good", good, **options).verdict == "passed"
    results = evaluate(tmp_path / "constant", constant, **options)
    assert (results.score("blue"), results.verdict) == (100, "failed")
    assert wb.check(results, baseline=results).verdict == "failed"


def test_a_segmenter_of_one_class_is_constant_on_images_of_any_size(tmp_path):
    data = [wb.Sample(str(side), np.zeros((side, side, 3), np.uint8)) for side in (8, 12)]
    keys = {"model_keys": {"classes": ["sky", "road"]}, "keys": {"gates": [{"min": 90}]}}
    results = run(tmp_path, "segmentation", data, lambda b: np.ones_like(b[:, 0], int), **keys)
    assert (results.score("blue"), results.verdict) == (100, "failed")


def test_images_of_one_class_pass_once_a_condition_shows_that_the_model_looks(tmp_path):
    options = {"data": dataset(20, None), "keys": {"gates": [{"min": 90}]}}
    for verdict, swayed in {"passed": 0, "failed": -1}.items():

        def model(batch, swayed=swayed):
            return np.eye(2)[1 * (darkest(batch) & (numbers(batch) == swayed))]

        assert classify(tmp_path / verdict, model=model, **options).verdict == verdict


def test_boxes_that_are_cut_off_in_another_way_are_not_compared(tmp_path):
    data = dataset(5, lambda number: {"boxes": [[9, 9, 12, 2 * SIDE]], "labels": ["car"]})

    def read(past_edge, **options):
        dataset_keys = {"classes": NAMES, "past_edge": past_edge}
        keys = {"model_keys": {"classes": NAMES}, "dataset_keys": dataset_keys}
        return run(tmp_path / past_edge, "detection", data, detector(), **keys, **options)

    with pytest.raises(wb.InputError, match="read with `past_edge: keep`"):
        read("clip", baseline=read("keep"))


def test_masks_whose_palette_is_read_in_another_way_are_not_compared(tmp_path):
    picture = PIL.Image.fromarray(mask(0).clip(max=2))
    picture.putpalette([2, 2, 2, 1, 1, 1, 0, 0, 0])
    picture.save(tmp_path / "mask.png")

    def read(palette, **options):
        keys = {"label": lambda number: tmp_path / "mask.png", "dataset_keys": {"palette": palette}}
        return segment(tmp_path / palette, **keys, **options)

    with pytest.raises(wb.InputError, match="read with `palette: indices`"):
        read("greys", baseline=read("indices"))


def test_without_labels_a_classifier_must_agree_better_than_the_commonest_class(tmp_path):
    data = dataset(100, None)
    base = classify(tmp_path / "base", data=data)
    for every, verdict in ((3, "passed"), (11, "failed")):  # they agree on 34 and 10 of 100
        model = classifier(lambda number, dark, every=every: number % every > 0)
        out = tmp_path / verdict
        assert classify(out, model=model, data=data, baseline=base).verdict == verdict


def test_a_gate_replaces_only_the_defaults_that_it_overlaps(base, tmp_path):
    worse = classify(tmp_path, 200, in_the_dark(7), baseline=base)
    both = {"blue_darker/5", "blue"}
    for gates, failing in [
        ([{"scenario": "blue", "min": 20}], both),
        ([{"condition": "clean", "max": 100}], both),
        ([{"metric": "top5", "max_drop": 50}], both),
        ([{"condition": "blue_darker/1", "max_drop": 50}], both),
        ([{"condition": "blue_darker/5", "max_drop": 50}], {"blue"}),
        ([{"scenario": "blue", "max_drop": 50}], {"blue_darker/5"}),
        ([{"scenario": "*", "max_drop": 50}, {"max_drop": 50}], set()),
    ]:
        assert {target for target, _ in failed(wb.check(worse, gates=gates))} == failing


def test_each_of_two_tolerances_on_one_score_gets_its_verdict(base, tmp_path):
    gates = [
        {"id": "R1", "description": "Nights.", "condition": "blue_darker/5", "max_drop": 5},
        {"id": "R2", "condition": "blue_darker/5", "max_drop": 20},
    ]
    results = classify(tmp_path, 200, in_the_dark(7), baseline=base, keys={"gates": gates})
    own = [(gate.id, gate.description, gate.status) for gate in results.gates if not gate.default]
    assert own == [("R1", "Nights.", "failed"), ("R2", None, "passed")]


@pytest.mark.parametrize(
    ("count", "verdict"), [(1, "inconclusive"), (20, "inconclusive"), (45, "passed")]
)
def test_another_model_needs_enough_samples_and_the_same_one_does_not(tmp_path, count, verdict):
    base = classify(tmp_path / "base", count)
    assert classify(tmp_path / "same", count, baseline=base).verdict == "passed"
    other = classifier(lambda number, dark: number > 999)
    results = classify(tmp_path / "other", count, other, baseline=base)
    gate = results.gates[0]
    assert (results.verdict, gate.drop.value) == (verdict, 0)
    if verdict == "passed":
        assert 7 < gate.ruled_out < 10 and f"above {gate.ruled_out:.2f} is ruled" in gate.message
    elif count > 1:
        assert 36 <= gate.samples_needed <= 45
        loose = [{"max_drop": 10}, {"scenario": "*", "max_drop": 10}]
        assert wb.check(results, gates=loose).verdict == "passed"


@pytest.mark.parametrize("count", [5, 40, 1000])
def test_without_spread_the_bound_is_wilsons(count):
    wilson = stats.binomtest(0, count).proportion_ci(method="wilson").high
    assert allowance(0, stats.norm.ppf(0.975), count, 100) == pytest.approx(100 * wilson)


def test_gates_on_a_class_a_slice_and_a_renamed_metric(tmp_path):
    data = [
        wb.Sample(s.id, s.image, s.label, metadata={"camera": "AB"[index % 2]})
        for index, s in enumerate(dataset(200, digit))
    ]
    keys = {"metrics": ["top5", {"type": "top1", "as": "exact"}], "slices": ["camera"]}
    base = classify(tmp_path / "base", data=data, keys=keys)
    worse = classify(tmp_path / "out", model=in_the_dark(4), data=data, keys=keys, baseline=base)
    zeros = [number for number in range(200) if digit(number) == 0]
    share = 100 * np.mean([number % 4 > 0 for number in zeros])

    def own(**gate):
        results = wb.check(worse, gates=[{"metric": "exact", "condition": "blue_darker/5"} | gate])
        return [
            (g.slice or g.class_name, g.status, g.score.value)
            for g in results.gates
            if not g.default
        ]

    assert own(slice="camera=*", max_drop=2) == [
        ("camera=A", "failed", 50),
        ("camera=B", "passed", 100),
    ]
    assert own(**{"class": "class 0", "min": 99}) == [("class 0", "failed", pytest.approx(share))]
    few = own(**{"class": "class 0", "slice": "camera=B", "max_drop": 2})
    assert few == [("camera=B", "inconclusive", 100)]
    for typo in ({"class": "clas 0"}, {"slice": "camera=C"}):
        with pytest.raises(wb.InputError, match=r"matches nothing\. Did you mean"):
            own(**typo, min=1)


def test_a_dead_class_fails_among_images_that_are_sorted_by_class(tmp_path):
    data = dataset(400, lambda number: number // 40)

    def model(dead):
        return lambda batch: np.eye(10)[numbers(batch) // 40 + (numbers(batch) // 40 == dead)]

    base = classify(tmp_path / "base", model=model(None), data=data)
    results = classify(tmp_path / "out", model=model(3), data=data, baseline=base)
    assert results.score() == 90 and failed(results) >= {("clean", None), ("clean", "class 3")}
