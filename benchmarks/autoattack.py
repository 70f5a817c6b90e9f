"""`auto` beside pyautoattack on an adversarially trained MNIST model, and on its masked twins.

python benchmarks/autoattack.py peer [--images N] [--cores N]
python benchmarks/autoattack.py twins [--images N] [--cores N]

On one core the times are CPU time, which other work on the machine hardly changes.
"""

import argparse
import io
import runpy
import tempfile
import time

import numpy as np
import PIL.Image
import pyarrow.parquet
import torch
from measure import CORES, SHARED, header, row
from safetensors.torch import load_file

import washboard as wb

EPSILON = 76.5
PEER_BATCH = 250  # its default


class Masked(torch.nn.Module):
    def __init__(self, model, before=torch.clone, after=torch.clone):
        super().__init__()
        self.model, self.before, self.after = model, before, after

    def forward(self, images):
        return self.after(self.model(self.before(images)))


def robust_digits():
    model = runpy.run_path(str(SHARED / "models/nets.py"))["RobustDigits"]()
    model.load_state_dict(load_file(SHARED / "models/robust_digits.safetensors"))
    return model.eval().requires_grad_(False)


def digits(count):
    table = pyarrow.parquet.read_table(SHARED / "data/classification/mnist/test.parquet")
    return [
        (
            np.array(PIL.Image.open(io.BytesIO(entry["image"]["bytes"])).convert("RGB")),
            entry["label"],
        )
        for entry in table.slice(0, count).to_pylist()
    ]


def ours(model, samples, cores):
    """The whole run, with its scoring and its report."""
    condition = f"auto@{EPSILON}"
    suite = {"task": "classification", "scenarios": {"attack": [condition]}}
    with tempfile.TemporaryDirectory() as out:
        options = {"out": out, "workers": cores, "progress": False}
        return wb.run(suite, model=model, dataset=samples, **options).score(condition)


def theirs(model, samples, cores):
    """Its standard ensemble, on the one channel that the model reads."""
    from pyautoattack import AutoAttack

    torch.set_num_threads(cores)
    images = torch.tensor(np.stack([image[..., 0] for image, _ in samples]))[:, None] / 255
    labels = torch.tensor([label for _, label in samples])
    peer = AutoAttack(model, eps=EPSILON / 255, seed=0)
    attacked, _ = peer.run_standard_evaluation(images, labels, batch_size=PEER_BATCH)
    return 100 * (model(attacked).argmax(1) == labels).float().mean().item()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["peer", "twins"])
    parser.add_argument("--images", type=int, default=1000)
    parser.add_argument("--cores", type=int, default=CORES)
    options = parser.parse_args()
    model, samples = robust_digits(), digits(options.images)
    cases = {
        "peer": [("Washboard", ours, model), ("pyautoattack", theirs, model)],
        "twins": [
            ("as it is", ours, model),
            ("inputs rounded", ours, Masked(model, before=lambda x: (x * 255).round() / 255)),
            ("logits times 1,000", ours, Masked(model, after=lambda scores: scores * 1000)),
        ],
    }
    clock = time.perf_counter if options.cores > 1 else time.process_time
    header(f"{len(samples)} images, {options.cores} cores", "top-1", "seconds")
    for title, attack, attacked in cases[options.part]:
        start = clock()
        score = attack(attacked, samples, options.cores)
        row(title, f"{score:.1f}", f"{clock() - start:.0f}")


if __name__ == "__main__":
    main()
