"""What the conditions that depend on the camera share."""

from collections.abc import Iterator, Sequence

import washboard as wb
from washboard import tools

_WIDEST_VIEW = 10  # frame widths to a focal length: 157 degrees, and less than any fisheye's


class Physical(wb.Perturbation):
    """A perturbation that reads the scene's camera or depth."""

    def render(self, scene: wb.Scene, strengths: Sequence[float]) -> Iterator[wb.Scene]:
        """The scene at each strength, none of which is 0. Missing facts are an `InputError`."""
        raise NotImplementedError

    def check_samples(self, samples: wb.Samples) -> None:
        # A trial on one sample finds what the dataset lacks before the run starts.
        next(self.render(samples.scene(0), self.standard_levels()[:1]))

    def perturb(
        self, scenes: Sequence[wb.Scene], strengths: Sequence[float], subject: wb.Subject
    ) -> Iterator[wb.Scene]:
        for scene in scenes:
            changed = self.render(scene, [strength for strength in strengths if strength])
            for strength in strengths:
                yield next(changed) if strength else scene


def check_focal(focal: float, scene: wb.Scene) -> None:
    """Refuse a focal length in millimetres, which would make a condition look harmless."""
    width = max(tools.size_of(scene.image))
    if focal * _WIDEST_VIEW < width:
        raise wb.InputError(
            f"the camera's `focal` comes to {focal:g} pixels on a frame of {width}, which no lens "
            "gives. Give it in pixels: the lens's millimetres divided by a pixel's width."
        )
