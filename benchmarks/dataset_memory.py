"""Peak memory while every image of a dataset is read, as the dataset grows.

    python benchmarks/dataset_memory.py

Each image is a 128x128 PNG of noise, about 50 kB. The Parquet file has a single row group, as
pandas writes it, which is the hardest case.
"""

import io
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import PIL.Image

COUNTS = (4000, 16000)


def noise(seed):
    return np.random.default_rng(seed).integers(0, 256, (128, 128, 3), np.uint8)


class Noise:
    """As a torch Dataset of dicts is, with floats from 0 to 1."""

    def __init__(self, count):
        self.count = count

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        return {"image": noise(index).transpose(2, 0, 1) / np.float32(255), "angle": 0.0}


def write(file, count):
    import pyarrow as pa
    import pyarrow.parquet as pq

    def png(seed):
        content = io.BytesIO()
        PIL.Image.fromarray(noise(seed)).save(content, "png", compress_level=0)
        return content.getvalue()

    images = pa.array(map(png, range(count)), pa.large_binary())
    pq.write_table(pa.table({"image": images, "angle": np.zeros(count)}), file)


def read(form, file, count):
    from washboard.plan import Plan
    from washboard.suite.suite import load_suite

    section = {"type": "parquet", "path": file} if form == "parquet" else {}
    model = {"type": "callable", "function": "a:b", "unit": 1}
    suite = {"task": "steering", "dataset": section | {"unit": 1}, "model": model}
    plan = Plan.read(load_suite(suite, dataset=None if section else Noise(count)))
    for position in range(count):
        plan.scene(position)
    status = Path("/proc/self/status").read_text()
    peak = int(status.partition("VmHWM:")[2].split()[0]) / 1024
    print(f"{form}, {count} images: {peak:.0f} MB", flush=True)


if __name__ == "__main__":
    if len(sys.argv) > 1:
        read(sys.argv[1], sys.argv[2], int(sys.argv[3]))
        sys.exit()
    for count in COUNTS:
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "data.parquet")
            write(file, count)
            for form in ("parquet", "dicts"):
                subprocess.run([sys.executable, __file__, form, file, str(count)], check=True)
