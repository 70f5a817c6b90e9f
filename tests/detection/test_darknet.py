"""Darknet's cfg and weights files give the network that Darknet defines."""

import math
import struct

import numpy as np
import pytest
import torch
from hypothesis import given, settings, strategies as st
from safetensors.torch import save_file

import washboard as wb
from detection.darknet_kit import HEAD, NET, TINY, module_of, noise, seeded
from washboard import tools
from washboard_plugins.models.darknet._cfg import read_cfg
from washboard_plugins.models.darknet.loader import Darknet
from washboard_plugins.tasks.detection.task import Detection


@seeded
@given(st.randoms(use_true_random=False))
def test_spacing_comments_and_line_ends_do_not_matter(cfg_of, random):
    def untidy(line):
        gap = random.choice(["", " ", "\t "])
        remark = random.choice(["", " # a=b", "\n; [x]", "\n"])
        return gap + line.replace("=", f"{gap}={gap}").replace(",", f",{gap}") + remark

    text = random.choice(["\n", "\r\n"]).join(map(untidy, TINY.splitlines()))
    assert read_cfg(cfg_of(text)) == read_cfg(cfg_of(TINY))


def layer(name, **choices):
    keys = st.fixed_dictionaries({key: st.sampled_from(values) for key, values in choices.items()})
    return keys.map(lambda keys: f"[{name}]\n" + "".join(f"{k}={v}\n" for k, v in keys.items()))


LAYER = st.one_of(
    layer(
        "convolutional", filters=[2, 4], size=[1, 2, 5], stride=[1, 2], pad=[0, 1], groups=[1, 2]
    ),
    layer("maxpool", size=[1, 2, 3, 9], stride=[1, 2, 3]),
    layer("upsample", stride=[1, 2, -2]),
    layer("route", layers=[-1, "-1,-2", "0,-1", 9], groups=[1, 2]),
    layer("shortcut", **{"from": [-1, -2, 0]}),
    layer("dropout", probability=[0.1, "x"]),
)


@settings(seeded, max_examples=200)
@given(st.lists(LAYER, max_size=4))
def test_any_cfg_is_refused_by_line_or_runs_with_the_shapes_foreseen(cfg_of, layers):
    path = cfg_of(NET + "".join(layers) + HEAD)
    try:
        cfg = read_cfg(path)
    except wb.InputError as error:
        assert "net.cfg, line" in str(error)
    else:
        [head] = module_of(path)(noise(1, 3, 16, 32)).heads
        assert head.grid == cfg.layers[-1].shape[1:] and head.logits.isfinite().all()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[maxpool]", "[reorg3d]", r"line 15: \[reorg3d\] is not a layer"),
        ("pad=1", "antialiasing=1", "line 9.*`antialiasing`"),
        ("mish", "selu", "line 10.*activation=selu"),
        ("classes=2", "classes=2\nnew_coords=1", "new_coords=1 is not supported"),
        ("classes=2", "classes=3", "needs filters=8, but has 7"),
        ("pad=1", "pad=1\npad=0", "`pad` twice"),
        ("width=32", "widht=32", "lacks `width`"),
        ("[net]", "hello", "line 1: 'hello'"),
    ],
)
def test_what_cannot_be_run_is_named(cfg_of, old, new, message):
    with pytest.raises(wb.InputError, match=message):
        read_cfg(cfg_of(TINY.replace(old, new)))


@pytest.mark.parametrize(
    ("version", "seen"), [((0, 1, 0), "i"), ((0, 2, 5), "q"), ((1, 0, 0), "q")]
)
def test_weights_give_what_darknet_defines_under_either_header(cfg_of, tmp_path, version, seen):
    floats = np.random.default_rng(0).uniform(0.1, 0.5, 4 * 4 + 4 * 27 + 7 + 14).astype("<f4")
    floats[16:124] -= 0.3
    path = tmp_path / "net.weights"
    path.write_bytes(struct.pack(f"<3i{seen}", *version, 99) + floats.tobytes())
    image = noise(1, 3, 16, 32)
    [head] = module_of(cfg_of(TINY), path)(image).heads

    bias, scale, mean, variance, kernel, last_bias, last = np.split(
        floats, [4, 8, 12, 16, 124, 131]
    )
    windows = np.lib.stride_tricks.sliding_window_view
    patches = windows(np.pad(image[0], [(0, 0), (1, 1), (1, 1)]), (3, 3), (1, 2))[:, ::2, ::2]
    x = np.einsum("cyxij,fcij->yxf", patches, kernel.reshape(4, 3, 3, 3))
    x = (x - mean) / np.sqrt(variance + 1e-5) * scale + bias
    x = (x * np.tanh(np.log1p(np.exp(x))))[..., 2:]
    x = windows(np.pad(x, [(0, 1), (0, 1), (0, 0)], "edge"), (2, 2), (0, 1)).max((3, 4))
    expected = x @ last.reshape(7, 2).T + last_bias
    np.testing.assert_allclose(head.logits[0].detach(), expected.reshape(-1, 7), atol=1e-5)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: data[:-4], "1,384,264 bytes, but the cfg needs 1,384,268"),
        (lambda data: data + b"\0", "1,384,269 bytes"),
        (lambda data: b"", "no Darknet header"),
        (lambda data: b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ],
)
def test_weights_of_the_wrong_length_are_refused(trained, data_folder, tmp_path, change, message):
    whole = (data_folder / "darknet/yolo-fastest-1.1.weights").read_bytes()
    path = tmp_path / "net.weights"
    path.write_bytes(change(whole))
    with pytest.raises(wb.InputError, match=message):
        module_of(trained["cfg"], path)


def test_a_state_dict_loads_and_one_that_does_not_fit_is_refused(cfg_of, tmp_path):
    module, path, image = module_of(cfg_of(TINY)), tmp_path / "w.safetensors", noise(2, 3, 16, 32)
    untrained = module(image).heads[0].logits
    module.initialise(seed=1)
    module.train()(image)
    state = module.state_dict()
    save_file(state, path)
    logits = module_of(cfg_of(TINY), path)(image).heads[0].logits
    assert torch.equal(logits, module.eval()(image).heads[0].logits)
    assert not torch.equal(logits, untrained)
    save_file(dict(list(state.items())[1:]), path)
    with pytest.raises(wb.InputError, match=r"layers\.0\.conv\.weight"):
        module_of(cfg_of(TINY), path)


def test_loading_checks_names_and_sizes_and_leaves_the_random_state(trained):
    before = torch.get_rng_state()
    module_of(trained["cfg"])
    assert torch.equal(before, torch.get_rng_state())
    with pytest.raises(wb.InputError, match="80 classes, but `names` lists 1"):
        Darknet(**trained | {"names": ["cat"]}).load("detection", "cpu")
    with pytest.raises(wb.InputError, match="multiples of 32"):
        Darknet(**trained, height=300, width=300).load("detection", "cpu")


def test_a_network_that_is_not_finite_is_reported(cfg_of):
    images = noise(2, 3, 16, 32)
    images[0, 0, 0, 0] = math.nan
    outputs = module_of(cfg_of(TINY))(images).detections()
    assert [np.isnan(found["scores"]).any() for found in outputs] == [True, False]


def test_a_lower_precision_moves_the_scores_only_a_little(trained, coco128):
    image, best = tools.read_image(coco128.images / "000000000074.jpg"), []
    for precision in ("float32", "bfloat16"):
        model = Darknet(**trained, precision=precision, height=160, width=160)
        subject = wb.Subject.load(model, Detection(), "cpu")
        with subject.network.running():
            best.append(subject.predict([subject.prepare(wb.Scene("", image))])[0].scores[0])
    assert 0 < abs(best[0] - best[1]) < 0.1


def test_the_tuned_network_gives_the_same_logits(subject):
    batch = torch.rand(2, 3, 96, 96, generator=torch.Generator().manual_seed(0))
    with torch.no_grad():
        given, tuned = subject.network.function.eval()(batch), subject.network.quicker(batch)(batch)
    for ours, theirs in zip(given.heads, tuned.heads, strict=True):
        torch.testing.assert_close(ours.logits, theirs.logits, atol=1e-3, rtol=0)
