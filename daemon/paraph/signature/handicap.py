"""What a template adds to every log distance because it is easy to imitate.

Each term is zero for ordinary signatures. The slopes were set on the populations of
`paraph lab stress`.
"""

import math
from collections.abc import Sequence
from statistics import median

import numpy as np

from paraph.signature.token import Floats

AMPLE_DURATION_MS, BREVITY_SLOPE = 1150, 0.75
AMPLE_TURNS, SIMPLICITY_SLOPE = 5, 0.12
# Quicker than any writer measured, a turn gets too few samples to show how it was made.
AMPLE_MS_PER_TURN, HASTE_SLOPE = 165, 1
# Below this range the source has smoothed the finest movement away, and above it the source
# samples too seldom to have seen any. That movement is what a forger cannot copy.
USUAL_GRAIN, GRAIN_SLOPE, MAX_FOR_GRAIN = (-0.6, -0.1), 0.8, 0.27


def handicap(duration_ms: float, turns: float, traces: Sequence[Floats]) -> float:
    """From the template's usual duration and turns, and its references' traces."""
    brevity = max(math.log(AMPLE_DURATION_MS / duration_ms), 0)
    simplicity = max(math.log(AMPLE_TURNS / max(turns, 0.1)), 0)
    haste = max(math.log(AMPLE_MS_PER_TURN * max(turns, 0.1) / duration_ms), 0)
    grain, (low, high) = median(map(_grain, traces)), USUAL_GRAIN
    for_grain = min(GRAIN_SLOPE * max(low - grain, grain - high, 0), MAX_FOR_GRAIN)
    return BREVITY_SLOPE * brevity + SIMPLICITY_SLOPE * simplicity + HASTE_SLOPE * haste + for_grain


def _grain(trace: Floats) -> float:
    """The log ratio of the path's usual fourth difference to its third, within strokes."""
    x, y, _, ink = trace.T
    inside = np.convolve(ink, np.ones(5) / 5, "valid") > 0.98
    if not inside.any():
        return math.inf
    third = np.diff(x + 1j * y, 3)
    finer, coarser = (np.median(np.abs(each[inside])) for each in (np.diff(third), third[1:]))
    return math.log((finer + 1e-12) / (coarser + 1e-12))
