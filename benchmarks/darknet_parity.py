"""Compare Washboard's Darknet networks with OpenCV 4's importer, in output and in speed.

    python benchmarks/darknet_parity.py [--data ../shared/data/detection]

OpenCV 5 has no Darknet importer, so version 4 gets an environment of its own in the temporary
folder. Exits 1 if the outputs differ.
"""

import argparse
import struct
import subprocess
import sys
import tempfile
import time
import venv
from pathlib import Path

import numpy as np
import torch

import washboard as wb
from washboard import tools
from washboard_plugins.models.darknet._network import Convolution
from washboard_plugins.models.darknet._weights import stored_tensors
from washboard_plugins.models.darknet.loader import Darknet

NETWORKS = ("yolo-fastest-1.1", "yolo-fastest-1.1-xl", "yolov4-tiny", "yolov4")
OPENCV_EPSILON = 1e-6  # in batch normalisation; Darknet's, and so ours, is 1e-5
TOLERANCE = 3e-4  # float32 rounding reaches a third of this in YOLOv4's 110 convolutions
TOLERANCE_AS_SHIPPED = 5e-3

PEER = """
import sys, time, cv2, numpy as np
cfg, weights, batch, out = sys.argv[1:]
cv2.setNumThreads(1)
net = cv2.dnn.readNetFromDarknet(cfg, weights)
net.setInput(np.load(batch))
seconds = []
for _ in range(3):
    start = time.process_time()
    heads = net.forward(net.getUnconnectedOutLayersNames())
    seconds.append(time.process_time() - start)
np.savez(out, rows=np.concatenate(heads, axis=1), seconds=min(seconds), version=cv2.__version__)
"""


def opencv_python():
    home = Path(tempfile.gettempdir()) / "washboard-opencv4"
    python = home / ("Scripts" if sys.platform == "win32" else "bin") / "python"
    if not python.exists():
        venv.create(home, with_pip=True)
    install = [python, "-m", "pip", "install", "-q", "opencv-python-headless>=4.10,<5"]
    subprocess.run(install, check=True)
    return python


@torch.no_grad()
def write_random_weights(module, batch, path):
    """Scale each layer by what really reaches it, so that nothing dies out or saturates."""
    generator = torch.Generator().manual_seed(0)
    for layer in module.layers:
        if isinstance(layer, Convolution) and layer.norm:
            layer.norm.momentum = 1
            layer.norm.weight.uniform_(0.3, 0.9, generator=generator)
            layer.norm.bias.normal_(0.5, 0.5, generator=generator)
        elif isinstance(layer, Convolution):
            layer.conv.weight *= 1.5
            layer.conv.bias.normal_(0, 0.5, generator=generator)
    module.train()(batch)
    for layer in module.layers:
        if isinstance(layer, Convolution) and layer.norm:
            # The same function with variances near 1, as training leaves them.
            variance = layer.norm.running_var
            wanted = torch.empty_like(variance).uniform_(0.5, 2, generator=generator)
            gain = (wanted / variance).sqrt()
            layer.conv.weight *= gain[:, None, None, None]
            layer.norm.running_mean *= gain
            variance *= gain**2
    with path.open("wb") as file:
        file.write(struct.pack("<3iq", 0, 2, 5, 0))
        for tensor in stored_tensors(module):
            tensor.detach().numpy().tofile(file)


@torch.no_grad()
def rows_of(module, batch):
    """In OpenCV's form: centre and size as fractions, objectness, and each class's score."""
    rows = []
    for head in module(batch).heads:
        boxes = head.boxes(head.logits, head.cells()) / torch.tensor(head.size[::-1] * 2)
        start, end, chances = boxes[..., :2], boxes[..., 2:], head.logits[..., 4:].sigmoid()
        objectness = chances[..., :1]
        parts = [(start + end) / 2, end - start, objectness, objectness * chances[..., 1:]]
        rows.append(torch.cat(parts, -1))
    return torch.cat(rows, 1).numpy()


def differences(ours, theirs):
    """The largest, for boxes as a share of the image or of a box that is larger, and for scores."""
    gap = np.abs(ours - theirs)
    return (gap[..., :4] / np.maximum(1, theirs[..., :4])).max(), gap[..., 4:].max()


def seconds_for(module, batch):
    start = time.process_time()
    with torch.no_grad():
        module(batch)
    return time.process_time() - start


def compare(cfg, images, python, scratch):
    weights = cfg.with_suffix(".weights")
    trained = weights.exists()
    network = Darknet(cfg=cfg, weights=None).load("detection", "cpu")
    keys = wb.Preprocessing(**network.preprocessing)
    resized = np.stack([keys.view(tools.size_of(image)).image(image) for image in images])
    batch = torch.from_numpy(resized).permute(0, 3, 1, 2).contiguous() / 255
    if not trained:
        weights = scratch / "random.weights"
        write_random_weights(network.function, batch, weights)
    module = Darknet(cfg=cfg, weights=weights).load("detection", "cpu").function.eval()

    np.save(scratch / "batch.npy", batch.numpy())
    # Without this OpenCV zeroes every class score under 0.2.
    (scratch / "net.cfg").write_text(cfg.read_text().replace("[yolo]", "[yolo]\nthresh=0"))
    files = [scratch / "net.cfg", weights, scratch / "batch.npy", scratch / "peer.npz"]
    subprocess.run([python, "-c", PEER, *files], check=True)
    with np.load(scratch / "peer.npz") as saved:
        peer = dict(saved)

    as_shipped = differences(rows_of(module, batch), peer["rows"])
    seconds = min(seconds_for(module, batch) for _ in range(3))
    for part in module.modules():
        if isinstance(part, torch.nn.BatchNorm2d):
            part.eps = OPENCV_EPSILON
    boxes, scores = differences(rows_of(module, batch), peer["rows"])
    low, high = np.quantile(peer["rows"][..., 4], [0.01, 0.99])
    print(
        f"| {cfg.stem} | {'trained' if trained else 'random'} | {low:.2f} to {high:.2f} "
        f"| {boxes:.0e}, {scores:.0e} | {as_shipped[0]:.0e}, {as_shipped[1]:.0e} "
        f"| {1000 * seconds / len(images):.0f} ms, {peer['seconds'] / seconds:.2f}x "
        f"OpenCV {peer['version']} |"
    )
    unsaturated = trained or (0.01 < low < high - 0.2 and high < 0.99)
    return unsaturated and max(boxes, scores) < TOLERANCE and max(as_shipped) < TOLERANCE_AS_SHIPPED


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    default = Path(__file__).resolve().parents[2] / "shared/data/detection"
    parser.add_argument("--data", type=Path, default=default)
    data = parser.parse_args().data
    torch.set_num_threads(1)
    images = [tools.read_image(path) for path in tools.list_images(data / "coco128/images")[:4]]
    python = opencv_python()
    print("| network | weights | objectness | same epsilon | as shipped | per image, speed |")
    print("| --- " * 6 + "|")
    with tempfile.TemporaryDirectory() as scratch:
        cfgs = (data / "darknet" / f"{name}.cfg" for name in NETWORKS)
        agree = [compare(cfg, images, python, Path(scratch)) for cfg in cfgs]
    return 0 if all(agree) else 1


if __name__ == "__main__":
    sys.exit(main())
