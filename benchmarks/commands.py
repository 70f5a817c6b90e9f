"""Time the other commands and the Python API beside `run`, on few and on more frames.

python benchmarks/commands.py [COMMAND ...]

Each row's peer is `washboard run` on the same frames, under the four perturbations of the suite.
"""

import sys
import tempfile
from pathlib import Path

from measure import SHARED, WASHBOARD, header, measure, row

STEERING = SHARED / "suites/steering_training.yaml"
FEW = "scenarios={single: [blur, noise, value_darker, distortion]}"
FRAMES = (10, 50)


def commands(frames: int, out: Path) -> dict[str, tuple[object, ...]]:
    suite = (STEERING, "--set", FEW, "--limit", frames)
    call = f"run({str(STEERING)!r}, set=[{FEW!r}], limit={frames}, out={str(out / 'api')!r})"
    own = {
        "run": (),
        "export": (),
        "limits": ("--drop", 5, "--budget", 20),
        "sensitivity": ("--features", "timm:resnet18.a1_in1k"),
        "explain": (),
        "train": ("--steps", 2 * frames, "--no-evaluate"),
    }
    return {
        **{name: (*WASHBOARD, name, *suite, *own[name], "--out", out / name) for name in own},
        "report": (*WASHBOARD, "report", out / "run"),
        "washboard.run": (sys.executable, "-c", f"import washboard; washboard.{call}"),
    }


def main() -> None:
    costs: dict[str, list[str]] = {}
    for frames in FRAMES:
        with tempfile.TemporaryDirectory() as out:
            chosen = commands(frames, Path(out))
            for name in dict.fromkeys(["run", *(sys.argv[1:] or chosen)]):
                cost = measure(*chosen[name])
                if name == "run":
                    peer = cost.seconds
                costs.setdefault(name, []).append(
                    f"{cost.seconds:.1f} s, {cost.seconds / peer:.1f}x"
                )
    header("command", *(f"{frames} frames" for frames in FRAMES))
    for name, cells in costs.items():
        row(f"`{name}`", *cells)


if __name__ == "__main__":
    main()
