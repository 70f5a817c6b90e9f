import numpy as np
import torch


def as_batch(scenes):
    images = [scene.image / 255 + (0 if scene.delta is None else scene.delta) for scene in scenes]
    return torch.tensor(np.stack(images), dtype=torch.float32).permute(0, 3, 1, 2)
