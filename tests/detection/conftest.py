import pytest
import torch

import washboard as wb
from detection.detection_kit import task_for
from washboard_plugins.models.darknet.loader import Darknet
from washboard_plugins.tasks.detection.formats.coco import Coco


@pytest.fixture(scope="session")
def data_folder(shared):
    return shared / "data/detection"


@pytest.fixture(scope="session")
def coco128(data_folder):
    root = data_folder / "coco128"
    return Coco(
        path=root / "annotations/instances_train2017.json", images=root / "images/train2017"
    )


@pytest.fixture(scope="session")
def trained(data_folder):
    """The options that load the smaller trained network."""
    stem = data_folder / "darknet/yolo-fastest-1.1"
    names = stem.with_name("coco.names")
    return {"cfg": f"{stem}.cfg", "weights": f"{stem}.weights", "names": names}


@pytest.fixture
def subject(trained, coco128):
    classes = coco128.read().facts["classes"]
    subject = wb.Subject.load(Darknet(**trained), task_for(classes, trained["names"]), "cpu")
    with subject.network.running():
        yield subject


@pytest.fixture(autouse=True)
def one_thread():
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


@pytest.fixture(scope="module")
def cfg_of(tmp_path_factory):
    path = tmp_path_factory.mktemp("darknet") / "net.cfg"

    def write(text):
        path.write_text(text, encoding="utf-8-sig", newline="")
        return path

    return write
