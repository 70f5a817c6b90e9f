"""Train a small model for CarRacing by imitation, and drive tracks that it has not seen.

python benchmarks/car_racing.py FOLDER [--episodes N]
"""

import argparse
from pathlib import Path

import numpy as np
import torch
import yaml
from measure import header, row
from safetensors.torch import save_file
from torch import nn

import washboard as wb

TRAINING_TRACKS = {"type": "gymnasium", "id": "CarRacing-v3", "first_seed": 1000, "episodes": 4}
FRAMES_OF_A_TRACK, STEPS, BATCH = 700, 500, 32


class Racer(nn.Module):
    """The front wheels' angle in degrees, positive to the right, from an 84x96 frame."""

    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(
            nn.AvgPool2d(2),
            nn.Conv2d(3, 8, 5, 2),
            nn.ReLU(),
            nn.Conv2d(8, 16, 3, 2),
            nn.ReLU(),
            nn.Flatten(),
            nn.Linear(16 * 9 * 10, 32),
            nn.ReLU(),
            nn.Linear(32, 1),
        )

    def forward(self, frames):
        return self.layers(frames * 4 - 2) * 10


def suite_for(drive, **model):
    factory = f"{Path(__file__).resolve()}:Racer"
    model = {"type": "torch", "factory": factory, "unit": "degrees", **model}
    return {"task": "driving", "model": model, "drive": drive}


def demonstrations():
    """Frames and ideal angles from a car that swerves, so that they also show the way back."""
    suite = wb.SuiteCommand(suite=suite_for(TRAINING_TRACKS)).read_suite()
    rng, frames, angles = np.random.default_rng(0), [], []
    for episode in suite.sections["drive"].list_episodes(suite):
        [car] = episode.cars(1)
        for frame in range(FRAMES_OF_A_TRACK):
            if frame % 15 == 0:
                swerve = rng.normal(0, 6)
            frames.append(car.look().image)
            angles.append(car.ideal)
            car.steer(car.ideal + swerve)
        car.close()
    return torch.tensor(np.array(frames)).permute(0, 3, 1, 2), torch.tensor(angles)


def train(file):
    frames, angles = demonstrations()
    torch.manual_seed(0)
    model = Racer()
    optimizer = torch.optim.Adam(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.003, total_steps=STEPS)
    for step in range(STEPS):
        chosen = torch.randint(len(frames), (BATCH,))
        batch, wanted = frames[chosen] / 255, angles[chosen]
        if step % 2:  # the tracks mostly turn left
            batch, wanted = batch.flip(3), -wanted
        optimizer.zero_grad()
        nn.functional.smooth_l1_loss(model(batch)[:, 0], wanted).backward()
        optimizer.step()
        schedule.step()
    save_file(model.state_dict(), file)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--episodes", type=int, default=4)
    arguments = parser.parse_args()
    folder = arguments.folder
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / "racer.safetensors").exists():
        train(folder / "racer.safetensors")
    drive = {"type": "gymnasium", "id": "CarRacing-v3", "episodes": arguments.episodes}
    suite = suite_for(drive, weights="racer.safetensors") | {"scenarios": {"fog": ["fog/5"]}}
    (folder / "racing.yaml").write_text(yaml.safe_dump(suite))
    results = wb.drive(folder / "racing.yaml", out=folder / "drive")
    scorer = wb.FinishedRun.open(results).scorer
    header("condition", *results.metrics, "metres of each episode")
    for name in results.conditions:
        scores = [results.score(name, metric) for metric in results.metrics]
        row(name, *scores, scorer.records(name)["metres"].round().tolist())


if __name__ == "__main__":
    main()
