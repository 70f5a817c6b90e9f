"""Washboard's attacks beside torchattacks', and their strength on real models.

python benchmarks/attacks.py speed [--images N] [--cores N]
python benchmarks/attacks.py strength
"""

import argparse
import csv
import json
import os
import tempfile
import time
from pathlib import Path

import numpy as np
import PIL.Image
import timm
import torch
import torchattacks
from torchvision import transforms

import washboard as wb
from washboard_plugins.perturbations.attacks.gradient import Fgsm

SHARED = Path(__file__).resolve().parents[2] / "shared"
PEER_BATCH = 8


def run(suite, conditions, **options):
    with tempfile.TemporaryDirectory() as out:
        scenarios = f"scenarios={json.dumps({'attacks': conditions})}"
        return wb.run(suite, set=[scenarios], out=out, progress=False, **options)


def timed(work, *arguments, **options):
    start = time.perf_counter()
    result = work(*arguments, **options)
    return time.perf_counter() - start, result


def imagenet_samples(count):
    folder = SHARED / "data/classification"
    rows = list(csv.DictReader((folder / "labels.csv").read_text().splitlines()))
    framed = transforms.Compose([transforms.Resize(256), transforms.CenterCrop(224)])
    for row in rows[:: len(rows) // count][:count]:
        with PIL.Image.open(folder / "imagenet-sample-images" / row["image"]) as picture:
            yield np.array(framed(picture.convert("RGB"))), int(row["label"])


def peer_top1(attacks, model, samples):
    """The loop that a user of torchattacks writes."""
    images = torch.tensor(np.stack([image for image, _ in samples]))
    images = (images.permute(0, 3, 1, 2) / 255).contiguous()
    labels, scores = torch.tensor([label for _, label in samples]), []
    for attack in (torchattacks.VANILA(model), *attacks):
        right = 0
        for batch, truth in zip(images.split(PEER_BATCH), labels.split(PEER_BATCH), strict=True):
            attacked = attack(batch, truth)
            with torch.no_grad():
                right += (model(attacked).argmax(1) == truth).sum().item()
        scores.append(100 * right / len(samples))
    return scores[1:]


def speed(options):
    """Both attack the same module and score its answers. Ours also writes its records and report."""
    torch.set_num_threads(options.cores)
    network = timm.create_model("resnet18.a1_in1k", pretrained=True)
    scaling = transforms.Normalize(network.pretrained_cfg["mean"], network.pretrained_cfg["std"])
    model, samples = (
        torch.nn.Sequential(scaling, network).eval(),
        list(imagenet_samples(options.images)),
    )
    cases = {
        "FGSM, 12 levels": ("fgsm", [torchattacks.FGSM(model, e / 255) for e in Fgsm.levels]),
        "PGD, 40 steps": ("pgd@0.5", [torchattacks.PGD(model, 0.5 / 255, 2 / 255, 40)]),
    }
    suite, keys = {"task": "classification"}, {"model": model, "workers": options.cores}
    run(suite, ["fgsm@1"], dataset=samples[:2], **keys)  # so that neither pays for imports
    print(f"{len(samples)} images, {options.cores} cores")
    print("| attack | Washboard | torchattacks | speed-up | mean top-1: ours, theirs |")
    print("| --- " * 5 + "|")
    for title, (condition, attacks) in cases.items():
        ours, results = timed(run, suite, [condition], dataset=samples, **keys)
        theirs, scores = timed(peer_top1, attacks, model, samples)
        both = f"{results.score('attacks'):.1f}, {np.mean(scores):.1f}"
        print(f"| {title} | {ours:.1f} s | {theirs:.1f} s | {theirs / ours:.2f}x | {both} |")


def strength(options):
    surrogate = {
        "type": "torch",
        "factory": f"{SHARED}/models/nets.py:PilotNet",
        "weights": f"{SHARED}/models/pilotnet.safetensors",
        "height": 66, "width": 200, "interpolation": "area", "unit": "degrees",
    }
    transfer = {"type": "fgsm", "as": "transfer", "strengths": [8], "surrogate": surrogate}
    segpgd = {"type": "pgd", "as": "segpgd", "strengths": [8], "loss": "segpgd"}
    noises = ["calibrated_gaussian@8", "salt_and_pepper@8"]
    cases = [
        ("steering_onnx", "ma", 50, [*noises, transfer, "square@8"]),
        ("segmentation", "miou", None, [*noises, "fgsm@8", "pgd@8", segpgd]),
        ("detection", "map50", 32, [*noises, "fgsm@8", "pgd@8"]),
    ]
    print("| suite | images | condition | score | effective epsilon |\n" + "| --- " * 5 + "|")
    for name, metric, limit, conditions in cases:
        results = run(
            SHARED / f"suites/{name}.yaml", conditions, limit=limit, workers=options.cores
        )
        for condition, result in results.conditions.items():
            score = f"{metric} {results.score(condition, metric):.1f}"
            effective = result.measures.get("effective_epsilon", 0)
            print(
                f"| {name} | {results.samples} | {condition} | {score} | {effective:.1f} |",
                flush=True,
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["speed", "strength"])
    parser.add_argument("--images", type=int, default=16)
    parser.add_argument("--cores", type=int, default=os.cpu_count())
    options = parser.parse_args()
    {"speed": speed, "strength": strength}[options.part](options)
