"""Each model runs the code that lies in its own folder, and leaves the caller's imports alone."""

import gc
import sys
import types

import pytest

import washboard as wb
from washboard.testing import picture
from washboard.tools.code import import_file
from washboard_plugins.models.callable import PythonCallable
from washboard_plugins.tasks.steering.task import Steering

ANSWER = "def steer(batch):\n    {}\n    return batch[:, 0, 0, 0] * 0 + {}\n"
SRC = "import pathlib, sys; sys.path.insert(0, str(pathlib.Path(__file__).parent / 'src'))"
LAYOUTS = {
    "neighbour": {
        "m.py": "import net\n" + ANSWER.format("pass", "net.ANGLE"),
        "net.py": "ANGLE = #",
    },
    "helper of a helper, lazily": {
        "m.py": ANSWER.format("from net import ANGLE", "ANGLE"),
        "net.py": "from helper import *",
        "helper.py": "ANGLE = #",
    },
    "package": {
        "m.py": "import net.deep\n" + ANSWER.format("pass", "net.deep.ANGLE"),
        "net/__init__.py": "",
        "net/deep.py": "from net.base import ANGLE",
        "net/base.py": "ANGLE = #",
    },
    "plain folder": {
        "m.py": ANSWER.format("from parts import net", "net.ANGLE"),
        "parts/net.py": "ANGLE = #",
    },
    "added to the path": {
        "m.py": ANSWER.format(f"{SRC}; import net", "net.ANGLE"),
        "src/net.py": "ANGLE = #",
    },
    "relative": {"m.py": ANSWER.format("from . import net", "net.ANGLE"), "net.py": "ANGLE = #"},
    "relative in a package": {
        "car/models/m.py": "from .. import ANGLE\n" + ANSWER.format("pass", "ANGLE"),
        "car/models/__init__.py": "",
        "car/__init__.py": "from car.net import ANGLE",
        "car/net.py": "ANGLE = #",
    },
    "by a name in a string": {
        "m.py": "import importlib; found = importlib.import_module('parts.net')\n"
        + ANSWER.format("import parts.net; assert parts.net is found", "found.ANGLE"),
        "parts/__init__.py": "",
        "parts/net.py": "ANGLE = #",
    },
    "pickle": {
        "m.py": "import pickle; found = pickle.loads(b'cnet\\nANGLE\\n.')\n"
        + ANSWER.format("pass", "found"),
        "net.py": "ANGLE = #",
    },
    "file read on import": {
        "m.py": "import pathlib; text = pathlib.Path(__file__).with_name('w.txt').read_text()\n"
        + ANSWER.format("pass", "int(text)"),
        "w.txt": "#",
    },
    "neighbour named as a library": {
        "m.py": ANSWER.format("import numpy, random", "numpy.float32(#) + 0 * random.random()"),
        "numpy.py": "",
        "random.py": "",
    },
}


def load(folder, files, angle):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text.replace("#", str(angle)))
    model = PythonCallable(function=f"{folder / next(iter(files))}:steer")
    return wb.Subject.load(model, Steering(dataset={"unit": "degrees"}, model={"unit": "degrees"}))


def angle_of(subject):
    return subject.predict([subject.prepare(wb.Scene("", picture((8, 8), 0)))])[0]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_two_folders_and_an_edit_each_give_their_own_answer(tmp_path, layout):
    path, files = list(sys.path), LAYOUTS[layout]
    first, second = load(tmp_path / "a", files, 10), load(tmp_path / "b", files, 90)
    assert [angle_of(first), angle_of(second), angle_of(first)] == [10, 90, 10]
    assert angle_of(load(tmp_path / "a", files, 20)) == 20
    assert sys.path == path and not {"net", "helper", "parts", "car"} & set(sys.modules)


def test_the_callers_module_of_the_same_name_is_neither_used_nor_replaced(tmp_path, monkeypatch):
    callers = types.ModuleType("net")
    monkeypatch.setitem(sys.modules, "net", callers)
    assert angle_of(load(tmp_path, LAYOUTS["neighbour"], 90)) == 90
    assert sys.modules["net"] is callers


def test_the_modules_of_earlier_models_do_not_pile_up(tmp_path):
    subject = load(tmp_path, LAYOUTS["neighbour"], 90)
    name = subject.network.function.func.__module__
    assert name in sys.modules
    del subject
    gc.collect()
    load(tmp_path, LAYOUTS["neighbour"], 90)
    assert name not in sys.modules


def test_a_plugin_file_is_run_again_only_after_an_edit_and_shares_its_helpers(tmp_path):
    (tmp_path / "plugin.py").write_text("import net")
    (tmp_path / "net.py").write_text("ANGLE = 10")
    plugin = import_file(tmp_path / "plugin.py")
    assert import_file(tmp_path / "plugin.py") is plugin
    plugin.net.ANGLE = 30
    assert angle_of(load(tmp_path, LAYOUTS["neighbour"], 10)) == 30
    (tmp_path / "net.py").write_text("ANGLE = 20")
    assert import_file(tmp_path / "plugin.py").net.ANGLE == 20


def test_compiled_code_keeps_its_name_and_a_second_copy_is_refused(tmp_path):
    files = LAYOUTS["package"] | {"net/ops.so": "", "net/ops.pyd": ""}
    try:
        assert angle_of(load(tmp_path / "a", files, 10)) == 10
        with pytest.raises(wb.InputError, match="a process of its own"):
            load(tmp_path / "b", files, 90)
    finally:
        for name in ("net", "net.deep", "net.base"):
            sys.modules.pop(name, None)


def test_a_missing_module_is_named_as_it_was_written(tmp_path):
    with pytest.raises(wb.InputError, match=r"No module named 'net\.gone'"):
        load(tmp_path, {"m.py": "import net.gone", "net/__init__.py": ""}, 0)
