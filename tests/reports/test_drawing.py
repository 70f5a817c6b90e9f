import numpy as np

from detection.detection_kit import found, task_for, whole_frame
from washboard_plugins.tasks._colours import BLUE, ORANGE, YELLOW
from washboard_plugins.tasks.segmentation.task import Segmentation
from washboard_plugins.tasks.steering.task import Steering

SIZE = (100, 300)
TASK = task_for(["person", "car", "tram"], ["person", "car"])


def detected(boxes, scores, labels):
    return TASK.decode([found(boxes, scores, labels)], [whole_frame(SIZE)])[0]


def labelled(boxes, labels):
    return TASK.label(TASK.parse({"boxes": boxes, "labels": labels}), SIZE)


def test_right_wrong_and_missed_boxes_differ_and_the_caption_names_misses_and_the_cut_off():
    boxes = [[10 + 70 * place, 20, 60 + 70 * place, 80] for place in range(4)]
    label = labelled([boxes[0], boxes[2], boxes[3]], ["car", "person", "tram"])
    answer = detected(boxes[:3], [0.9, 0.8, 0.2], [1, 1, 0])
    picture = TASK.draw(np.zeros((*SIZE, 3), np.uint8), 1, label, answer)
    left_edges = [{tuple(pixel) for pixel in picture[40:70, box[0]].tolist()} for box in boxes[:3]]
    assert left_edges == [{BLUE}, {ORANGE}, {YELLOW, (0, 0, 0)}]
    assert (picture[84:90, 150:170] == YELLOW).all(axis=-1).any()  # the miss's name
    assert TASK.caption(label, answer) == (
        "found 1 of 2 at confidence 0.25 or more, 1 false; missed person (1)"
    )
    assert list(TASK.key(label, answer)) == [
        "not scored",
        "found",
        "false alarm (x)",
        "missed (dashed)",
    ]


def test_what_is_drawn_agrees_with_the_record_and_can_be_drawn_again_from_it():
    rng = np.random.default_rng(0)
    for _ in range(60):
        corners = rng.uniform(0, 12, (14, 2))
        boxes = np.hstack([corners, corners + rng.uniform(20, 30, (14, 2))])
        label = labelled(boxes[:6].tolist(), rng.choice(["person", "car"], 6).tolist())
        answer = detected(boxes[6:], rng.random(8), rng.integers(0, 2, 8))
        record = TASK.record(answer, label)
        hits = (record["matched"] & 1)[record["scores"] >= 0.25].sum()
        assert TASK.caption(label, answer).startswith(f"found {hits} of 6 ")
        assert TASK.caption(label, TASK.prediction_in(record)) == TASK.caption(label, answer)


def test_an_angle_leans_to_the_side_that_the_dataset_calls_positive(tmp_path):
    def column_of_needle(**keys):
        picture = Steering(dataset=keys).draw(np.zeros((*SIZE, 3), np.uint8), 1, 45.0, None)
        return np.nonzero(picture.any(axis=-1))[1].mean()

    assert column_of_needle(positive="left") < SIZE[1] / 2 < column_of_needle()
    assert Steering(dataset={"positive": "left"}).export(tmp_path, [])["positive"] == "left"


def test_a_mask_comes_with_its_truth_a_map_of_its_errors_and_a_key():
    task = Segmentation(dataset={"classes": ["sky", "road", "car"]})
    label = np.repeat(np.array([[0], [1], [1], [-1]], np.int16), 4, axis=1)
    answer = np.repeat(np.array([[0], [0], [1], [0]], np.int16), 4, axis=1)
    frame = np.full((4, 4, 3), 90, np.uint8)
    (_, truth), (caption, errors) = task.details(frame, 1, label, answer).items()
    np.testing.assert_array_equal(truth, task.draw(frame, 1, label, None))
    assert (errors == ORANGE).all(axis=-1)[:, 0].tolist() == [False, True, False, False]
    assert "33.3%" in caption
    key = task.key(label, answer)
    assert list(key) == ["sky", "road"]
    np.testing.assert_allclose(truth[1, 0], (np.array(key["road"]) + 90) / 2, atol=1)
