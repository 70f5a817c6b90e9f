"""A lens's wavefront error, by Fourier optics."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple

import cv2
import numpy as np
from pydantic import Field

import washboard as wb
from washboard import tools
from washboard_plugins.perturbations._cache import keep
from washboard_plugins.perturbations.camera._light import to_grey, to_light
from washboard_plugins.perturbations.camera._physical import Physical

WAVELENGTH = 0.55
"""Green light, in micrometres."""
_PUPIL = 384  # samples across its diameter
# These three are in pixels.
_DIFFRACTION_MARGIN = 4
_FAINT_RINGS = 32
_WIDEST_RADIUS = 1024


class _Zernike(NamedTuple):
    """A wavefront over the unit disc with an RMS of 1 (Noll, 1976), and its steepest slope."""

    height: Callable[[wb.Array, wb.Array], wb.Array]
    slope: float


_TERMS = {
    "defocus": _Zernike(lambda x, y: 3**0.5 * (2 * (x**2 + y**2) - 1), 4 * 3**0.5),
    "astigmatism": _Zernike(lambda x, y: 6**0.5 * (x**2 - y**2), 2 * 6**0.5),
    "coma": _Zernike(lambda x, y: 8**0.5 * (3 * (x**2 + y**2) - 2) * x, 7 * 8**0.5),
}
_SYMMETRIC = {"defocus", "astigmatism"}  # their transfer is real, which is quicker to apply


class Aberration(Physical):
    """The blur of a lens with defocus, astigmatism or coma, the same all over the frame."""

    name = "aberration"
    levels = (0.25, 0.5, 1, 1.5, 2)
    strength_range = (0, 5)
    unit = "waves RMS"

    term: Literal["defocus", "astigmatism", "coma"] = Field(
        "defocus", description="The Zernike term that the wavefront error consists of."
    )

    def describe(self, strength: float) -> str:
        return f"The blur of a lens with {strength:g} waves RMS of {self.term}."

    def render(self, scene: wb.Scene, strengths: Sequence[float]) -> Iterator[wb.Scene]:
        f_number, pitch = scene.camera.need("f_number", "pixel_pitch", purpose=self.name)
        cutoff = pitch / (WAVELENGTH * f_number)  # in cycles per pixel
        image = scene.pixels()
        height, width = tools.size_of(image)
        canvas, spectra = (0, 0), []
        for waves in strengths:
            reach = _reach(self.term, waves, cutoff)
            needed = _padded(height, reach), _padded(width, reach)
            top, left = (needed[0] - height) // 2, (needed[1] - width) // 2
            if needed != canvas:
                canvas, spectra = needed, _spectra(image, needed, top, left)
                light = np.empty(canvas, np.float32)
            transfer = _transfer(self.term, waves, cutoff, canvas)
            planes = []
            for spectrum in spectra:
                if self.term in _SYMMETRIC:
                    cv2.multiply(spectrum, transfer, light)
                else:
                    cv2.mulSpectrums(spectrum, transfer, 0, light)
                cv2.idft(light, light, cv2.DFT_REAL_OUTPUT)
                planes.append(to_grey(light[top : top + height, left : left + width]))
            yield scene.showing(cv2.merge(planes))


def _reach(term: str, waves: float, cutoff: float) -> int:
    """How many pixels from its place a point's light lands."""
    return math.ceil(2 * _TERMS[term].slope * waves / cutoff + _DIFFRACTION_MARGIN)


def _padded(length: int, reach: int) -> int:
    """A length that transforms quickly, with room for the blur not to wrap round."""
    from scipy.fft import next_fast_len

    return 32 * next_fast_len(math.ceil((length + 2 * min(reach, length)) / 32))


def _spectra(image: wb.Image, canvas: wb.Size, top: int, left: int) -> list[wb.Array]:
    height, width = tools.size_of(image)
    bottom, right = canvas[0] - height - top, canvas[1] - width - left
    padded = cv2.copyMakeBorder(image, top, bottom, left, right, cv2.BORDER_REFLECT)
    return [cv2.dft(light, light) for light in map(to_light, cv2.split(padded))]


@keep(megabytes=256)
def _transfer(term: str, waves: float, cutoff: float, canvas: wb.Size) -> wb.Array:
    """The point-spread function's spectrum on a canvas, in OpenCV's packed form."""
    radius = min(_reach(term, waves, cutoff) + _FAINT_RINGS, _WIDEST_RADIUS)
    places = np.fft.ifftshift(np.arange(-radius, radius + 1))
    spread = np.zeros(canvas, np.float32)
    wrapped = np.ix_(places % canvas[0], places % canvas[1])
    np.add.at(spread, wrapped, _point_spread(term, waves, cutoff, len(places)))
    packed = cv2.dft(spread / spread.size)
    if term in _SYMMETRIC:  # this repeats each real gain in the place of its imaginary part
        return cv2.mulSpectrums(np.ones_like(packed), packed, 0)
    return packed


def _point_spread(term: str, waves: float, cutoff: float, side: int) -> wb.Array:
    """What the error adds to a perfect lens's blur, with the point at the first pixel.

    The frame has been through the camera's aperture already, so its diffraction is divided out.
    """
    perfect, flawed = _autocorrelation(term, 0).real, _autocorrelation(term, waves)
    ratio = np.divide(flawed, perfect, out=np.zeros_like(flawed), where=perfect > 1e-6)
    # A frequency's transfer is the pupil's overlap with itself, shifted by its share of the cutoff.
    reading = _interpolation(_PUPIL * (1 + np.fft.fftfreq(side) / cutoff))
    return np.fft.ifft2(reading @ ratio @ reading.T).real


def _interpolation(places: wb.Array) -> wb.Array:
    """The matrix that reads an autocorrelation's rows at these places, by a windowed sinc."""
    offsets = places[:, None] - np.arange(2 * _PUPIL)
    weights = np.sinc(offsets) * np.exp(-((offsets / 4) ** 2))
    return np.where(abs(offsets) < 12, weights, 0).astype(np.float32)


@keep(megabytes=32)
def _autocorrelation(term: str, waves: float) -> wb.Array:
    """The optical transfer function, from minus to plus the cutoff frequency on both axes."""
    across = (2 * np.arange(_PUPIL) + 1) / _PUPIL - 1
    x, y = np.meshgrid(across, across)
    pupil = (x**2 + y**2 <= 1) * np.exp(2j * np.pi * waves * _TERMS[term].height(x, y))
    power = abs(np.fft.fft2(pupil, (2 * _PUPIL, 2 * _PUPIL))) ** 2
    return np.fft.fftshift(np.fft.fft2(power / power.sum())).astype(np.complex64)
