"""A lens's transfer function, measured on stripes and worked out from its definition."""

from dataclasses import replace

import numpy as np
from skimage.color.colorconv import rgb2xyz, xyz2rgb

from washboard.testing import scene
from washboard_plugins.perturbations.camera.aberration import Aberration

FREQUENCIES = np.array([1, 3, 7, 13, 21, 29, 41, 57]) / 128
"""In cycles per pixel."""
WAVEFRONTS = {
    "defocus": lambda radius, angle: radius**2,
    "astigmatism": lambda radius, angle: radius**2 * np.cos(2 * angle),
    "coma": lambda radius, angle: (3 * radius**3 - 2 * radius) * np.cos(angle),
}


def light(image):
    """The luminance from 0 to 1, by scikit-image's sRGB curve."""
    return rgb2xyz(image)[..., 1]


def grey_image(luminance):
    white = rgb2xyz(np.ones(3))
    return np.rint(255 * xyz2rgb(luminance[..., None] * white)).astype(np.uint8)


def measured(term, waves, camera):
    """The complex gain of upright stripes at each frequency."""
    columns, middle = np.arange(512), np.s_[4, 192:320]
    gains = []
    for frequency in FREQUENCIES:
        wave = np.exp(2j * np.pi * frequency * columns)
        stripes = grey_image(np.tile(0.4 + 0.35 * wave.real, (8, 1)))
        card = replace(scene(), image=stripes, camera=camera)
        (blurred,) = Aberration(term=term).perturb([card], [waves], None)
        before, after = (
            light(image)[middle] @ wave[192:320].conj() for image in (stripes, blurred.image)
        )
        gains.append(after / before)
    return np.array(gains)


def by_integral(term, waves, camera):
    """Hopkins's integral over the overlap of two shifted pupils, divided by a perfect lens's."""
    x, y = np.meshgrid(*[np.linspace(-1, 1, 301)] * 2)

    def wavefront(shift):
        return WAVEFRONTS[term](np.hypot(x + shift, y), np.arctan2(y, x + shift))

    scale = waves / wavefront(0)[np.hypot(x, y) <= 1].std()
    gains = []
    for shift in FREQUENCIES * 0.55 * camera.f_number / camera.pixel_pitch:
        overlap = np.hypot(abs(x) + shift, y) <= 1
        phases = 2 * np.pi * scale * (wavefront(-shift) - wavefront(shift))
        gains.append(np.exp(1j * phases[overlap]).mean())
    return np.array(gains)
