import json

import numpy as np
import pytest
import torch

import washboard as wb
from washboard.cli import execute
from washboard.scoring.resampling import Resampling
from washboard_plugins.explain.hidden import separability

LIGHT = {"light": ["lift", "idle"]}


def inside(heat, top, left, margin):
    """The share of the map's weight on an 8x8 patch."""
    rows, columns = (slice(max(at - margin, 0), at + 8 + margin) for at in (top, left))
    return heat[rows, columns].sum() / heat.sum()


def on_patch(heat, top, left):
    y, x = np.unravel_index(heat.argmax(), heat.shape)
    return top <= y < top + 8 and left <= x < left + 8


def test_saliency_lands_on_each_models_patch(project, tmp_path):
    model = {"type": "torch", "factory": "made_up.py:Patch", "unit": "degrees"}
    other = project("other", model=model | {"args": {"top": 20, "left": 2}})
    result = wb.explain(project(scenarios=LIGHT), against=other, frames=2, out=tmp_path / "out")
    assert [view.name for view in result.models] == ["suite", "other"]
    for view, patch in zip(result.models, [(4, 20), (20, 2)], strict=True):
        assert [drawn.condition for drawn in view.maps] == ["clean", "lift/2", "idle/2"] * 2
        for drawn in view.maps:
            assert drawn.method == "gradient"
            assert on_patch(drawn.heat, *patch)
            assert inside(drawn.heat, *patch, margin=1) > 0.95
    saved = np.load(tmp_path / "out/saliency.npz")
    assert np.array_equal(saved["model1_map4"], result.models[1].maps[4].heat)

    hidden = result.models[0].hidden
    assert (hidden.layer, hidden.width) == ("the input of head", 3)
    # `idle` changes nothing, so it and `clean` cannot both be told.
    assert hidden.recognised["lift/2"] == 100
    assert hidden.separability.value == pytest.approx(200 / 3)
    places = {name: np.array(points) for name, points in hidden.embedding.items()}
    gaps = {name: np.linalg.norm(places[name] - places["clean"], axis=1).mean() for name in places}
    assert gaps["idle/2"] < gaps["lift/2"]


class Detached(torch.nn.Module):
    def forward(self, images):
        return 255 * images.detach()[:, :, 4:12, 20:28].square().mean((1, 2, 3))


def plain_function(batch):
    return 255 * batch[:, :, 4:12, 20:28].std((1, 2, 3))


@pytest.mark.parametrize("model", [plain_function, Detached()])
def test_occlusion_without_gradients(project, tmp_path, model):
    suite = project(scenarios=LIGHT)
    result = wb.explain(suite, model=model, conditions=["lift/1"], frames=1, out=tmp_path / "out")
    (view,) = result.models
    assert view.hidden is None
    assert "no t-SNE" in (tmp_path / "out/report.html").read_text()
    for drawn in view.maps:
        assert drawn.method == "occlusion"
        assert on_patch(drawn.heat, 4, 20)
        assert inside(drawn.heat, 4, 20, margin=5) > 0.9


def test_occlusion_for_an_output_without_a_loss(tmp_path):
    image = np.zeros((32, 40, 3), np.uint8)
    image[4:12, 20:28] = 255
    suite = {
        "task": "segmentation",
        "dataset": {"classes": ["dark", "bright"]},
        "scenarios": {"a": ["blur/1"]},
    }
    data = [(image, (image[..., 0] > 0).astype(np.uint8))] * 2
    result = wb.explain(
        suite,
        model=lambda batch: (batch[:, 0] > 0.5).astype(int),
        dataset=data,
        frames=1,
        out=tmp_path,
    )
    assert on_patch(result.models[0].maps[0].heat, 4, 20)


def test_separability_is_chance_on_features_that_only_know_the_sample():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(1, 60, 20)) + rng.normal(0, 0.01, (4, 60, 20))
    overall, _ = separability(features, Resampling(np.arange(60), "", 0))
    assert overall.value == pytest.approx(25, abs=5)


def test_a_named_layer_from_the_command_line(project, tmp_path, capsys):
    suite, out = project(scenarios=LIGHT), tmp_path / "out"
    flags = ["--out", str(out), "--frames", "1", "--condition", "lift/[13]", "--layer", "head"]
    assert execute(["explain", str(suite), *flags]) == 0
    assert "lift/3" in capsys.readouterr().out
    (view,) = json.loads((out / "analysis.json").read_text())["models"]
    assert (view["hidden"]["layer"], view["hidden"]["width"]) == ("the output of head", 1)
    assert list(view["points"]) == ["clean", "lift/1", "lift/3"]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"layer": "hiden"}, "Did you mean 'hidden'"),
        ({"conditions": ["lift/4"]}, "matches nothing"),
        ({"frames": 0}, "--frames 0"),
        ({"limit": 1}, "at least 2 samples"),
    ],
)
def test_bad_input(project, tmp_path, keys, message):
    with pytest.raises(wb.InputError, match=message):
        wb.explain(project(), out=tmp_path / "out", **keys)
