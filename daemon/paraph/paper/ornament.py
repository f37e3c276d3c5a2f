"""Telling a printer's ornament from handwriting, by what no hand does.

Each limit lies well beyond every signature of CEDAR and SVC2004 that it was tried on.
"""

import numpy as np
from scipy import fft, ndimage

from paraph.paper.background import Mask

_MOST_WINDING, _LEAST_WINDING = 8.5, 1.3  # the line's length, over the diagonal of its box
_MOST_COVER = 0.24  # of its box
_MOST_MIRRORED = 0.83
_MOST_REPEATED = 0.55
_LEAST_HEIGHT = 8  # in widths of its own line
_SIDE = 300  # pixels, at which repetition is judged


def is_pattern(ink: Mask, length: float) -> bool:
    """Guilloches, rosettes, waves and chains: too much line, or the same line again and again."""
    winding = length / np.hypot(*ink.shape)
    blurred = ink.mean() > _MOST_COVER and winding > _MOST_WINDING / 2  # its lines run together
    return bool(winding > _MOST_WINDING or blurred) or _repeated(ink) > _MOST_REPEATED


def is_emblem(ink: Mask, length: float) -> bool:
    """Logos: symmetric, as heavy as bold type, or a single sweep."""
    grown = ndimage.maximum_filter(ink, 3 + 2 * (max(ink.shape) // 150))
    mirrors = grown[::-1], grown[:, ::-1], grown[::-1, ::-1]
    return bool(
        length < _LEAST_WINDING * np.hypot(*ink.shape)
        or ink.shape[0] < _LEAST_HEIGHT * ink.sum() / length
        or max(mirror[ink].mean() for mirror in mirrors) > _MOST_MIRRORED
    )


def _repeated(ink: Mask) -> float:
    """The autocorrelation's highest peak, other than the ridge through its centre."""
    step = -(-max(ink.shape) // _SIDE)
    lines = ndimage.uniform_filter(ink.astype(np.float32), step + 1)[::step, ::step]
    lines -= ndimage.uniform_filter(lines, 11)
    size = [fft.next_fast_len(2 * side, real=True) for side in lines.shape]
    likeness = fft.fftshift(fft.irfft2(np.abs(fft.rfft2(lines, size)) ** 2, size))
    likeness /= likeness.max() or 1
    peaks = ndimage.label(likeness > 0.15)[0]
    return float(likeness[peaks != peaks.flat[likeness.argmax()]].max(initial=0))
