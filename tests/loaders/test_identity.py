"""A model's identity changes with every file that decides its answers."""

import json

import numpy as np
import onnx
import pytest
import timm
from onnx import TensorProto, helper, numpy_helper

from washboard_plugins.models.onnx import Onnx
from washboard_plugins.models.timm import Timm


def save_onnx(path, weights, **storage):
    """One of its two tensors is an attribute, which lies deeper in the file."""
    gain = numpy_helper.from_array(np.full((1, 3, 2, 2), weights[0], np.float32), "gain")
    bias = numpy_helper.from_array(np.full((1, 3, 2, 2), weights[1], np.float32), "bias")
    nodes = [
        helper.make_node("Constant", [], ["b"], value=bias),
        helper.make_node("Mul", ["x", "gain"], ["scaled"]),
        helper.make_node("Add", ["scaled", "b"], ["y"]),
    ]
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, 3, 2, 2]) for name in "xy")
    graph = helper.make_graph(nodes, "g", [x], [y], [gain])
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    external = {"save_as_external_data": True, "size_threshold": 0, "convert_attribute": True}
    onnx.save(model, path, **external, **storage)


@pytest.mark.parametrize(
    ("storage", "files"),
    [
        ({"location": "weights.bin"}, {"weights.bin"}),
        ({"location": "é" * 100}, {"é" * 100}),
        ({"all_tensors_to_one_file": False}, {"gain", "bias"}),
    ],
)
def test_an_onnx_files_external_weights_count_under_any_name(tmp_path, storage, files):
    save_onnx(tmp_path / "model.onnx", (2, 3), **storage)
    network = Onnx(path=tmp_path / "model.onnx").load("steering", "cpu")
    assert network.identity == {name: tmp_path / name for name in files}
    assert network.self_contained


def test_a_timm_config_counts_where_the_weights_do_not_show_it(tmp_path):
    timm.models._hub.save_for_hf(timm.create_model("test_resnet"), tmp_path)
    model, file = Timm(id=f"local-dir:{tmp_path}"), tmp_path / "config.json"
    before = model.load("classification", "cpu")
    file.write_text(
        json.dumps(json.loads(file.read_text()) | {"model_args": {"act_layer": "gelu"}})
    )
    assert before.self_contained
    assert before.identity != model.load("classification", "cpu").identity
