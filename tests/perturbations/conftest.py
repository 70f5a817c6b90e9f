import numpy as np
import pytest

from washboard import tools


@pytest.fixture(scope="session", params=["small", "portrait", "road"])
def photo(request, shared):
    """Real images of three sizes: 160x120, an odd upright one, and 640x480."""
    folder, index = {
        "small": ("steering/donkeycar/tub/images", 10),
        "portrait": ("detection/coco128/images", 7),
        "road": ("steering/udacity_ch2/center", 100),
    }[request.param]
    image = tools.read_image(tools.list_images(shared / "data" / folder)[index])
    return np.ascontiguousarray(image[60:393, 150:375]) if request.param == "portrait" else image


@pytest.fixture
def frame():
    """A 160x120 picture with smooth colours and fine detail, which needs no data."""
    y, x = np.indices((120, 160))
    ramps = np.dstack([40 + x, 60 + y, 200 - x // 2 - y // 2])
    return (ramps + np.random.default_rng(0).integers(-20, 20, ramps.shape)).astype(np.uint8)
