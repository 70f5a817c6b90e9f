import imagecorruptions
import numpy as np
import pytest

from perturbations.parity import share_off
from washboard_plugins.corruptions import corrupt, get_corruption_names

IMAGE = np.zeros((40, 40, 3), np.uint8)


@pytest.mark.parametrize(
    "subset", [(), ("validation",), ("all",), ("noise",), ("blur",), ("weather",), ("digital",)]
)
def test_names_are_the_packages(subset):
    assert get_corruption_names(*subset) == imagecorruptions.get_corruption_names(*subset)


@pytest.mark.parametrize("part", [np.s_[..., 0], np.s_[..., :1], np.s_[::-1, ::2, ::-1]])
def test_grey_and_strided_images_and_numbers_work_as_in_the_package(part, frame):
    theirs = imagecorruptions.corrupt(frame[part], corruption_number=11, severity=2)
    assert share_off(corrupt(frame[part], corruption_number=11, severity=2), theirs) == 0


@pytest.mark.parametrize(
    "arguments",
    [
        (IMAGE.tolist(), 1, "fog"),
        (IMAGE / 255, 1, "fog"),
        (IMAGE[..., :2], 1, "fog"),
        (IMAGE[None], 1, "fog"),
        (IMAGE, 6, "fog"),
        (IMAGE, "1", "fog"),
        (IMAGE, None, "fog"),
        (IMAGE, 1, "fgo"),
        (IMAGE, 1),
        (IMAGE, 1, None, 19),
    ],
)
def test_bad_calls_raise_what_the_package_raises(arguments):
    with pytest.raises((AttributeError, LookupError, ValueError)) as theirs:
        imagecorruptions.corrupt(*arguments)
    with pytest.raises(theirs.type):
        corrupt(*arguments)


def test_only_an_unseeded_call_follows_the_global_generator(frame):
    np.random.seed(5)
    first, second = corrupt(frame, 1, "snow"), corrupt(frame, 1, "snow")
    np.random.seed(5)
    corrupt(frame, 1, "snow", seed=1)
    assert np.array_equal(corrupt(frame, 1, "snow"), first)
    assert not np.array_equal(first, second)


@pytest.mark.parametrize("name", get_corruption_names("all"))
def test_the_result_is_the_callers_to_change(name, frame):
    for severity in (0, 1):
        result = corrupt(frame, severity, name, seed=0)
        assert result.flags.writeable
        assert result.flags.c_contiguous
        assert not np.shares_memory(result, frame)
