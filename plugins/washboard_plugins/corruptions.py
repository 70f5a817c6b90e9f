"""The ImageNet-C kernels behind the two functions of the imagecorruptions package.

from washboard_plugins.corruptions import corrupt, get_corruption_names
"""

import numpy as np

import washboard as wb
from washboard import tools
from washboard_plugins.perturbations import imagenet_c
from washboard_plugins.perturbations.imagenet_c._forms import any_size_forms

__all__ = ["corrupt", "get_corruption_names"]

_SUBSETS = {
    "common": imagenet_c.COMMON,
    "validation": imagenet_c.VALIDATION,
    "all": imagenet_c.COMMON + imagenet_c.VALIDATION,
    **imagenet_c.GROUPS,
}
_KERNELS = any_size_forms()


def _warm_up() -> None:
    """Do once, on import, what each of a data loader's forked workers would otherwise repeat."""
    # glibc keeps freed memory for reuse only up to twice the largest block that it has seen freed.
    # Without this one, which is never written to, page faults take a sixth of a corruption's time.
    np.empty(16 << 20, np.uint8)
    for kernel in _KERNELS.values():  # this compiles their loops, or loads them from disk
        kernel.apply(np.zeros((32, 32, 3), np.uint8), 1, np.random.default_rng(0))


_warm_up()


def get_corruption_names(subset: str = "common") -> list[str]:
    """The names in `common`, `validation`, `all`, `noise`, `blur`, `weather` or `digital`."""
    if subset not in _SUBSETS:
        raise ValueError(f"There is no subset {subset!r}. {tools.suggest(str(subset), _SUBSETS)}")
    return list(_SUBSETS[subset])


def corrupt(
    image: wb.Array,
    severity: float = 1,
    corruption_name: str | None = None,
    corruption_number: int = -1,
    seed: int | wb.Rng | None = None,
) -> wb.Image:
    """A corrupted HxWx3 copy of a uint8 image, which is RGB or grey.

    `severity` is any number from 0 to 5. Without a `seed`, the draws follow NumPy's global
    generator, so that `np.random.seed` repeats a script. The errors' types are the package's.
    """
    if not isinstance(image, np.ndarray) or image.dtype != np.uint8:
        raise AttributeError("The image must be a NumPy array of uint8.")
    if image.ndim < 2 or image.shape[2:] not in {(), (1,), (3,)} or not image.size:
        raise AttributeError(f"The image's shape is {image.shape}. Give HxW, HxWx1 or HxWx3.")
    if not isinstance(severity, int | float | np.number) or not 0 <= severity <= 5:
        raise AttributeError(f"The severity is {severity!r}. Give a number from 0 to 5.")
    if corruption_name is None:
        if corruption_number == -1:
            raise ValueError("Give corruption_name or corruption_number.")
        corruption_name = _SUBSETS["all"][corruption_number]
    if corruption_name not in _KERNELS:
        hint = tools.suggest(str(corruption_name), _KERNELS)
        raise KeyError(f"There is no corruption {corruption_name!r}. {hint}")
    if image.shape[2:] != (3,):
        image = np.dstack([image] * 3)
    rng = np.random.default_rng(np.random.randint(1 << 62) if seed is None else seed)
    return _KERNELS[corruption_name].apply(np.ascontiguousarray(image), severity, rng)
