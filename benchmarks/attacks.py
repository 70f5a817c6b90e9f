"""Washboard's attacks beside torchattacks', and their strength on real models.

python benchmarks/attacks.py speed [--images N] [--cores N]
python benchmarks/attacks.py strength [--suite NAME] [--images N] [--epsilons E...]
python benchmarks/attacks.py patch [--suite NAME] [--images N]
python benchmarks/attacks.py without_gradients [--images N]

On one core, `speed` compares CPU time, which other work on the machine hardly changes.
"""

import argparse
import csv
import json
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import PIL.Image
import torch
import torchattacks
from measure import CORES, SHARED, header, row
from threadpoolctl import threadpool_limits
from torchvision import transforms

import washboard as wb
from washboard_plugins.models.timm import Timm
from washboard_plugins.perturbations.attacks.gradient import Fgsm, Pgd
from washboard_plugins.tasks.classification.task import Classification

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
    for entry in rows[:: len(rows) // count][:count]:
        with PIL.Image.open(folder / "imagenet-sample-images" / entry["image"]) as picture:
            yield np.array(framed(picture.convert("RGB"))), int(entry["label"])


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
        subject.tune(subject.prepare(wb.Scene("first", samples[0][0])))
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
    title = f"{len(samples)} images, {cores} cores"
    header(title, "levels", "Washboard, s", "torchattacks, s", "ratio", "top-1: ours", "theirs")
    for attack, strengths, peers in cases:
        ours, our_score = timed(clock, our_top1, attack, strengths, subject, samples, cores)
        theirs, their_score = timed(clock, peer_top1, peers, model, samples, cores)
        row(attack.name, len(strengths), ours, theirs, theirs / ours, our_score, their_score)


def scored(options, conditions):
    """Print each condition's scores and cost, from a run of its own."""
    suite = SHARED / f"suites/{options.suite}.yaml"
    header(f"{options.suite}, {options.images} images", "scores", "CPU seconds", "worst found by")
    for index, condition in enumerate(conditions):
        start = time.process_time()
        results = run(suite, [condition], limit=options.images, workers=options.cores)
        cost = f"{time.process_time() - start:.0f}"
        for name, result in list(results.conditions.items())[index > 0 :]:
            scores = [f"{metric} {score.value:.1f}" for metric, score in result.scores.items()]
            finders = [
                f"{measure.removeprefix('broken_by.')} {share:.0%}"
                for measure, share in result.measures.items()
                if measure.startswith("broken_by.") and share
            ]
            row(name, ", ".join(scores), "" if name == wb.CLEAN else cost, ", ".join(finders))


def strength(options):
    scored(options, [{"type": name, "strengths": options.epsilons} for name in ("pgd", "auto")])


def patch(options):
    """Each half of the dataset is scored with a patch that was learnt on the other."""
    learnt = {"type": "patch", "strengths": [0.02, 0.05, 0.1]}
    scored(options, [learnt | {"as": "random_patch", "steps": 0}, learnt])


def without_gradients(options):
    """The surrogate has the ONNX model's own weights, so it is the best case for a transfer."""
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
    options.suite = "steering_onnx"
    scored(options, ["calibrated_gaussian@8", transfer, "square@8"])


if __name__ == "__main__":
    parts = {part.__name__: part for part in (speed, strength, patch, without_gradients)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--images", type=int, default=8)
    parser.add_argument("--cores", type=int, default=CORES)
    parser.add_argument(
        "--suite", choices=["steering", "segmentation", "detection"], default="steering"
    )
    parser.add_argument("--epsilons", type=float, nargs="+", default=[0.5, 1, 2])
    options = parser.parse_args()
    parts[options.part](options)
