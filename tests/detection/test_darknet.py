import math
import struct

import numpy as np
import pytest
import torch
from hypothesis import given, settings, strategies as st
from safetensors.torch import save_file
from torchvision import ops

import washboard as wb
from washboard import tools
from washboard_plugins.models._suppression import Suppression
from washboard_plugins.models.darknet._cfg import read_cfg
from washboard_plugins.models.darknet._loss import overlap_loss
from washboard_plugins.models.darknet._output import Head, Output
from washboard_plugins.models.darknet._sections import Yolo
from washboard_plugins.models.darknet.loader import Darknet
from washboard_plugins.tasks.detection.boxes import Objects
from washboard_plugins.tasks.detection.task import Detection

seeded = settings(derandomize=True, deadline=None, max_examples=60, database=None)
NET = "[net]\nwidth=32\nheight=16\n"
HEAD = "[convolutional]\nfilters=7\nactivation=linear\n[yolo]\nclasses=2\nanchors=8,8\n"
TINY = f"""{NET}[convolutional]
batch_normalize=1
filters=4
size=3
stride=2
pad=1
activation=mish
[route]
layers=-1
groups=2
group_id=1
[maxpool]
size=2
stride=1
{HEAD}"""


@pytest.fixture(scope="module")
def cfg_of(tmp_path_factory):
    path = tmp_path_factory.mktemp("darknet") / "net.cfg"

    def write(text):
        path.write_text(text, encoding="utf-8-sig", newline="")
        return path

    return write


def module_of(cfg, weights=None):
    return Darknet(cfg=cfg, weights=weights).load("detection", "cpu").function.eval()


def noise(*shape):
    return torch.rand(shape, generator=torch.Generator().manual_seed(0))


@seeded
@given(st.randoms(use_true_random=False))
def test_spacing_comments_and_line_ends_do_not_matter(cfg_of, random):
    def untidy(line):
        gap, remark = (
            random.choice(["", " ", "\t "]),
            random.choice(["", " # a=b", "\n; [x]", "\n"]),
        )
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
    (path := tmp_path / "net.weights").write_bytes(change(whole))
    with pytest.raises(wb.InputError, match=message):
        module_of(trained["cfg"], path)


def test_a_state_dict_loads_and_one_that_does_not_fit_is_refused(cfg_of, tmp_path):
    module, path, image = module_of(cfg_of(TINY)), tmp_path / "w.safetensors", noise(2, 3, 16, 32)
    untrained = module(image).heads[0].logits
    module.initialise(seed=1)
    module.train()(image)
    save_file(state := module.state_dict(), path)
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


def blank_head(**keys):
    """A grid of 2x4 steps of 8 pixels, whose every logit is 0."""
    section = Yolo(classes=2, num=2, anchors=(8, 8, 16, 12), **keys)
    return Head.of(torch.zeros(1, 14, 2, 4, requires_grad=True), section, (16, 32))


def target(*boxes, ignored=False):
    count = len(boxes)
    return Objects(np.reshape(boxes, (-1, 4)), np.ones(count, int), np.full(count, ignored))


def test_scale_x_y_stretches_the_centre_about_the_middle_of_its_step():
    logits = torch.tensor([[math.log(3), 0, math.log(2), 0]])
    box = blank_head(scale_x_y=1.2).boxes(logits, torch.tensor([11]))  # row 1, column 1, anchor 1
    assert box[0].tolist() == pytest.approx([14.4 - 16, 12 - 6, 14.4 + 16, 12 + 6], abs=1e-5)


@pytest.mark.parametrize(
    ("keys", "objects", "terms"),
    [
        ({}, target(), 16),
        ({"ignore_thresh": 1}, target([8, 8, 16, 16]), 16 + 2),
        ({"ignore_thresh": 0.3}, target([8, 8, 16, 16]), 15 + 2),
        ({"iou_thresh": 0.3, "iou_normalizer": 0}, target([8, 8, 16, 16]), 16 + 4),
        ({"obj_normalizer": 2, "cls_normalizer": 3}, target([8, 8, 16, 16]), 32 + 6),
        ({}, target([0, 0, 16, 16], ignored=True), 8),
    ],
)
@pytest.mark.parametrize("kind", ["mse", "ciou"])
def test_the_loss_counts_the_cells_that_darknet_counts(keys, objects, terms, kind):
    loss = Output([blank_head(**keys, iou_loss=kind)], Suppression()).loss([objects])
    assert loss.item() == pytest.approx(terms * math.log(2))


@pytest.mark.parametrize(
    ("kind", "reference"),
    [
        ("giou", ops.generalized_box_iou_loss),
        ("diou", ops.distance_box_iou_loss),
        ("ciou", ops.complete_box_iou_loss),
    ],
)
def test_box_losses_and_gradients_equal_torchvisions(kind, reference):
    corners = 20 * noise(2, 50, 4)
    corners[..., 2:] += corners[..., :2] + 1
    boxes, truth = corners[0].requires_grad_(), corners[1]
    ours, theirs = overlap_loss(boxes, truth, kind), reference(boxes, truth)
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(*(torch.autograd.grad(loss.sum(), boxes) for loss in (ours, theirs)))


def test_a_network_learns_a_box_from_scratch(cfg_of):
    body = (
        "[convolutional]\nbatch_normalize=1\nfilters=8\nsize=5\nstride=2\npad=1\nactivation=leaky\n"
    )
    module = module_of(cfg_of(f"{NET}{body * 2}{HEAD}iou_loss=ciou\niou_normalizer=0.07")).train()
    image, box = torch.zeros(1, 3, 16, 32), [17, 3, 28, 12]
    image[..., 3:12, 17:28] = 1
    optimiser = torch.optim.Adam(module.parameters(), 0.02)
    for _ in range(150):
        optimiser.zero_grad()
        module(image).loss([target(box)]).backward()
        optimiser.step()
    [seen] = module(image).detections()
    assert seen["labels"][0] == 1 and seen["scores"][0] > 0.8
    np.testing.assert_allclose(seen["boxes"][0], box, atol=1)


def test_an_attack_gets_each_images_own_loss_and_leaves_the_model(subject, coco128, monkeypatch):
    task, module = subject.task, subject.network.function
    before = {name: tensor.clone() for name, tensor in module.state_dict().items()}
    samples = coco128.read().samples[:3]
    images = [tools.read_image(sample.image) for sample in samples]
    labels = [
        task.label(task.parse(s.label), i.shape[:2]) for s, i in zip(samples, images, strict=True)
    ]
    inputs = [subject.prepare(wb.Scene("", image)) for image in images]
    deltas = [torch.zeros(image.shape, requires_grad=True) for image in images]
    monkeypatch.delattr(Suppression, "detect")  # a loss must not need it

    losses = subject.loss(inputs, deltas, labels)
    steps = [2 / 255 * slope.sign() for slope in torch.autograd.grad(losses.sum(), deltas)]
    assert (subject.loss(inputs, steps, labels) > 1.3 * losses).all()
    assert subject.loss(inputs[2:], deltas[2:], labels[2:]).item() == pytest.approx(
        losses[2].item(), 1e-4
    )
    assert all(torch.equal(before[name], tensor) for name, tensor in module.state_dict().items())


def test_a_network_that_is_not_finite_is_reported(cfg_of):
    images = noise(2, 3, 16, 32)
    images[0, 0, 0, 0] = math.nan
    outputs = module_of(cfg_of(TINY))(images).detections()
    assert [np.isnan(one["scores"]).any() for one in outputs] == [True, False]


@seeded
@given(st.integers(0, 10**6), st.integers(0, 300), st.sampled_from([1, 10, 100]))
def test_suppression_equals_torchvisions(seed, count, most):
    rng = np.random.default_rng(seed)
    corners = rng.uniform(-20, 10, (count, 2))
    boxes, scores = (
        np.hstack([corners, corners + rng.uniform(20, 40, (count, 2))]),
        rng.random((count, 3)),
    )
    ours = Suppression(confidence=0.2, max_detections=most).detect(boxes, scores)
    rows, labels = np.nonzero(scores > 0.2)
    parts = (boxes[rows] + 20, scores[rows, labels], labels)
    kept = ops.batched_nms(*map(torch.from_numpy, parts), 0.45)[:most].numpy()
    np.testing.assert_array_equal(ours["boxes"], boxes[rows[kept]])
    np.testing.assert_array_equal(ours["labels"], labels[kept])


def darknets_survivors(boxes, scores, size, exponent):
    """Darknet's rule, pair by pair, on boxes as shares of the image."""
    shares = torch.tensor(boxes) / torch.tensor([size[1], size[0]] * 2)
    iou = ops.box_iou(shares, shares)
    closeness = (iou - (iou - ops.distance_box_iou(shares, shares, 0)).abs() ** exponent).numpy()
    kept = []
    for place in np.argsort(-scores.ravel()):
        row, label = divmod(place, scores.shape[1])
        if all(closeness[row, other] <= 0.45 for other, alike in kept if alike == label):
            kept.append((row, label))
    return kept


@pytest.mark.parametrize(
    ("lines", "options", "exponent"),
    [
        ("nms_kind=greedynms\nbeta_nms=0.9", {}, 0.6),
        ("nms_kind=diounms\nbeta_nms=0.9", {}, 0.9),
        ("nms_kind=greedynms", {"nms": "plain"}, math.inf),
        ("", {}, math.inf),
    ],
)
def test_suppression_is_that_of_the_cfg(cfg_of, lines, options, exponent):
    rng = np.random.default_rng(0)
    corners = rng.uniform(0, 12, (300, 2))
    boxes, scores = (
        np.hstack([corners, corners + rng.uniform(8, 16, (300, 2))]),
        rng.random((300, 2)),
    )
    model = Darknet(cfg=cfg_of(TINY + lines), weights=None, confidence=1e-9, **options)
    ours = model.load("detection", "cpu").function.suppression.select(boxes, scores)
    assert (
        list(zip(*ours, strict=True)) == darknets_survivors(boxes, scores, (16, 32), exponent)[:100]
    )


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
    for one, other in zip(given.heads, tuned.heads, strict=True):
        torch.testing.assert_close(one.logits, other.logits, atol=1e-3, rtol=0)
