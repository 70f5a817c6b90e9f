"""Washboard's attacks beside torchattacks', and their strength on real models.

python benchmarks/attacks.py speed [--images N] [--cores N]
python benchmarks/attacks.py strength [--suite NAME]
"""

import argparse
import csv
import json
import os
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import PIL.Image
import torch
import torchattacks
from threadpoolctl import threadpool_limits
from torchvision import transforms

import washboard as wb
from washboard_plugins.models.timm import Timm
from washboard_plugins.perturbations.attacks.gradient import Fgsm, Pgd
from washboard_plugins.tasks.classification.task import Classification

SHARED = Path(__file__).resolve().parents[2] / "shared"
PEER_BATCH = 8


def run(suite, conditions, **options):
    with tempfile.TemporaryDirectory() as out:
        scenarios = f"scenarios={json.dumps({'attacks': conditions})}"
        return wb.run(suite, set=[scenarios], out=out, progress=False, **options)


def timed(clock, work, *arguments):
    start = clock()
    result = work(*arguments)
    return clock() - start, result


def imagenet_samples(count):
    folder = SHARED / "data/classification"
    rows = list(csv.DictReader((folder / "labels.csv").read_text().splitlines()))
    framed = transforms.Compose([transforms.Resize(256), transforms.CenterCrop(224)])
    for row in rows[:: len(rows) // count][:count]:
        with PIL.Image.open(folder / "imagenet-sample-images" / row["image"]) as picture:
            yield np.array(framed(picture.convert("RGB"))), int(row["label"])


def our_top1(attack, strengths, subject, samples, cores):
    """As a run does it: an image for each core, on one thread each."""

    def hits(position):
        image, label = samples[position]
        attacked = attack.perturb([wb.Scene(str(position), image, label=label)], strengths, subject)
        return [
            scores.argmax() == label
            for scores in subject.predict(list(map(subject.prepare, attacked)))
        ]

    with subject.network.running(), threadpool_limits(1), ThreadPoolExecutor(cores) as pool:
        return 100 * np.mean(list(pool.map(hits, range(len(samples)))))


def peer_top1(attacks, model, samples, cores):
    """As a user of torchattacks does it: batches, each on all the cores."""
    torch.set_num_threads(cores)
    images = torch.tensor(np.stack([image for image, _ in samples]))
    images = (images.permute(0, 3, 1, 2) / 255).contiguous()
    labels, hits = torch.tensor([label for _, label in samples]), []
    for attack in attacks:
        for batch, truth in zip(images.split(PEER_BATCH), labels.split(PEER_BATCH), strict=True):
            attacked = attack(batch, truth)
            with torch.no_grad():
                hits += (model(attacked).argmax(1) == truth).tolist()
    return 100 * np.mean(hits)


def speed(options):
    """Both attack one ResNet-18 and score its answers. PGD's epsilon leaves it some right ones."""
    subject = wb.Subject.load(Timm(id="resnet18.a1_in1k"), Classification(), "cpu")
    scaling = transforms.Normalize(subject.preprocessing.mean, subject.preprocessing.std)
    model = torch.nn.Sequential(scaling, subject.network.function).eval()
    samples, cores = list(imagenet_samples(options.images)), options.cores
    cases = [
        (Fgsm(), Fgsm.levels, [torchattacks.FGSM(model, level / 255) for level in Fgsm.levels]),
        (Pgd(), [0.25], [torchattacks.PGD(model, 0.25 / 255, 2 / 255, 40)]),
    ]
    our_top1(Fgsm(), [1], subject, samples[:2], cores)  # warm up
    peer_top1(cases[0][2][:1], model, samples[:2], cores)
    clock = time.perf_counter if cores > 1 else time.process_time
    print(f"{len(samples)} images, {cores} cores")
    print("| attack | levels | Washboard | torchattacks | speed-up | top-1: ours, theirs |")
    print("| --- " * 6 + "|")
    for attack, strengths, peers in cases:
        ours, our_score = timed(clock, our_top1, attack, strengths, subject, samples, cores)
        theirs, their_score = timed(clock, peer_top1, peers, model, samples, cores)
        times = f"{ours:.1f} s | {theirs:.1f} s | {theirs / ours:.2f}x"
        print(
            f"| {attack.name} | {len(strengths)} | {times} | {our_score:.1f}, {their_score:.1f} |"
        )


def strength(options):
    surrogate = {
        "type": "torch",
        "factory": f"{SHARED}/models/nets.py:PilotNet",
        "weights": f"{SHARED}/models/pilotnet.safetensors",
        "height": 66,
        "width": 200,
        "interpolation": "area",
        "unit": "degrees",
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
        if options.suite not in (None, name):
            continue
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
    parser.add_argument("--suite", choices=["steering_onnx", "segmentation", "detection"])
    options = parser.parse_args()
    {"speed": speed, "strength": strength}[options.part](options)
