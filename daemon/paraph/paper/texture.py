"""Local texture of the ink's shape, so that the shade of paper and pen plays no part."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.signal import fftconvolve
from skimage.feature import local_binary_pattern
from skimage.filters import gabor_kernel

from paraph.paper.background import Mask
from paraph.paper.features import windows
from paraph.paper.segments import Segments

ANGLES = (0, 30, 60, 90, 120, 150)  # of the strokes that each filter answers to
WAVELENGTHS = (8, 16)  # pixels
_NEIGHBOURS, _LBP_RADIUS = 8, 2


@dataclass(frozen=True)
class Texture:
    """The fine grain of some ink."""

    # Shares of the ink with 0 to 8 neighbours inked in one arc, then with any other pattern.
    lbp: list[float]
    gabor: dict[int, dict[int, float]]  # mean magnitude on the ink, by wavelength and angle


class TextureMaps:
    """The filters' responses over a whole signature, to be summed over any part of it."""

    def __init__(self, binary: Mask) -> None:
        padded = np.pad(binary, _LBP_RADIUS).astype(np.uint8)
        codes = local_binary_pattern(padded, _NEIGHBOURS, _LBP_RADIUS, "uniform")
        self._codes = codes[_LBP_RADIUS:-_LBP_RADIUS, _LBP_RADIUS:-_LBP_RADIUS].astype(np.intp)
        self._gabor = {
            wavelength: {
                angle: np.abs(fftconvolve(binary, _kernel(wavelength, angle), "same"))
                for angle in ANGLES
            }
            for wavelength in WAVELENGTHS
        }

    def of(self, ink: Mask, box: tuple[slice, ...] = ()) -> Texture:
        patterns = np.bincount(self._codes[box][ink], minlength=_NEIGHBOURS + 2)
        gabor = {
            wavelength: {angle: float(each[box][ink].mean()) for angle, each in maps.items()}
            for wavelength, maps in self._gabor.items()
        }
        return Texture((patterns / patterns.sum()).tolist(), gabor)

    def of_segments(self, segments: Segments) -> dict[int, Texture]:
        return {number: self.of(ink, box) for number, (box, ink) in windows(segments).items()}


def _kernel(wavelength: int, angle: int) -> NDArray[np.complex128]:
    # The wave runs across the stroke, and scikit-image's y runs downward.
    kernel: NDArray[np.complex128] = gabor_kernel(1 / wavelength, np.radians(90 - angle))
    return kernel
