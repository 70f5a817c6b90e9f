import json

import pytest

import washboard as wb
from washboard_plugins.tasks._classes import imagenet, match_classes, titles

WORDS = list(imagenet().values())


@pytest.fixture(scope="module")
def torchvision_names():
    from torchvision.models import ResNet18_Weights

    return ResNet18_Weights.DEFAULT.meta["categories"]


def test_spellings_and_placeholders():
    model = ["N/A", "Aeroplane", "tvmonitor", "N/A", "potted_plant", "hat"]
    match = match_classes(model, ["tv", "potted plant", "airplane", "N/A", "tram"])
    assert match.tolist() == [-1, 2, 0, -1, 1, -1]


def test_a_map_adds_to_the_names_and_overrides_them():
    model, dataset = ["person", "car", "truck", "bus"], ["Car", "Pedestrian", "Bus"]
    match = match_classes(model, dataset, {"person": "pedestrian", "2": "Car", "bus": None})
    assert match.tolist() == [1, 0, 0, -1]
    for mistake in ({"persn": "Car"}, {"person": "Pedestrain"}):
        with pytest.raises(wb.InputError, match="Did you mean"):
            match_classes(model, dataset, mistake)


def test_wordnet_ids_are_in_the_published_order(shared):
    published = json.loads(
        (shared / "data/classification/imagenet_class_to_id_map.json").read_text()
    )
    assert {wnid: index for index, wnid in enumerate(imagenet())} == published


def test_imagenet_matches_across_wordings(torchvision_names):
    for model, dataset in ((torchvision_names, WORDS), (WORDS, torchvision_names)):
        assert match_classes(model, dataset).tolist() == list(range(1000))
    subset = ["n03126707", "n02012849_crane", "Tinca tinca", "great_white_shark"]
    found = match_classes(torchvision_names, subset)
    assert found[[517, 134, 0, 2]].tolist() == [0, 1, 2, 3]


def test_a_reordered_imagenet_list_is_not_taken_for_the_usual_one():
    swapped = [WORDS[1], WORDS[0], *WORDS[2:]]
    assert match_classes(swapped, ["tench"])[:2].tolist() == [-1, 0]


@pytest.mark.parametrize("name", ["crane", "maillot", "Cardigan"])
def test_a_name_that_two_classes_share_is_refused(torchvision_names, name):
    for model in (WORDS, torchvision_names):
        with pytest.raises(wb.InputError, match="could be the model's class"):
            match_classes(model, [name])


def test_a_map_settles_which_crane():
    bird, machine = match_classes(WORDS, ["crane"], {"517": "crane"})[[134, 517]]
    assert (bird, machine) == (-1, 0)
    assert len(set(titles(WORDS))) == 1000
