"""How much there is in a signature for a forger to get wrong, and what a template pays for less."""

import math
from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

import numpy as np

from paraph.signature.features import STEP_MS, InkSamples
from paraph.signature.token import Floats, Token

PRESSURE_LEVEL_WIDTH = 0.01
MAX_SHARE_AT_ONE_LEVEL = 0.4
_LONGEST_STEP_MS = 35

# The slopes were set on the populations of `paraph lab stress`.
AMPLE_DURATION_MS, BREVITY_SLOPE = 1050, 1
AMPLE_TURNS, SIMPLICITY_SLOPE = 6.5, 0.3
# Quicker than most writers, a turn gets too few samples to show how it was made.
AMPLE_MS_PER_TURN, HASTE_SLOPE = 200, 1.1
# Below this range the source has smoothed the finest movement away, and above it the source
# samples too seldom to have seen any. That movement is what a forger cannot copy.
USUAL_GRAIN, GRAIN_SLOPE, MAX_FOR_GRAIN = (-0.6, -0.1), 0.9, 0.33
# A coarse grid adds grain of its own, which would hide that a pointer samples too seldom.
SPARSE_STEP_MS, LEAST_FOR_SPARSE = 14.5, 0.12
# Lifts are where a forger hesitates, and the path above the pad is one that he cannot see.
AMPLE_STROKES, LEAST_FOR_FEW_STROKES = 3, 0.16
# Pressure that a program made up agrees for anyone. This takes back what pressure may earn.
MADE_UP_CORRELATION, FOR_MADE_UP_PRESSURE = 0.9, 0.07


class Complexity(NamedTuple):
    """The amount of writing in a token, whatever its size."""

    ink_ms: float  # time on the pad
    turns: float  # full turns of direction; a circle makes one


def complexity(token: Token) -> Complexity:
    samples = InkSamples(token)
    # Samples that come this seldom throughout would each be taken for a lift.
    steps_ms = np.diff(samples.samples[2], append=samples.samples[2, -1])
    clock = _LONGEST_STEP_MS / max(float(np.median(steps_ms)), _LONGEST_STEP_MS)
    x, y, _, ink = samples.trace(clock).T
    path = x + 1j * y
    along = np.concatenate(([0], np.abs(np.diff(path)).cumsum()))
    # Steps too long for a tremor to count.
    steps = int(min(8 * along[-1] / (path.std() + 1e-9), len(path)))
    moves = np.diff(np.interp(np.linspace(0, along[-1], steps + 1), along, path))
    turning = np.abs(np.angle(moves[1:] * moves[:-1].conj())).sum()
    return Complexity(float(ink.sum() * STEP_MS / clock), float(turning / (2 * np.pi)))


def pressure_varies(token: Token) -> bool:
    """False where pressure rests at one level, as a mouse's or a saturated sensor's does."""
    if token.pressure is None:
        return False
    levels = token.pressure[token.pen_down]
    levels.sort()
    run = int(MAX_SHARE_AT_ONE_LEVEL * len(levels))
    return bool((levels[run:] - levels[: len(levels) - run]).min() > PRESSURE_LEVEL_WIDTH)


def handicap(duration_ms: float, turns: float, step_ms: float, traces: Sequence[Floats]) -> float:
    """What an imitable template adds to each log distance; zero for an ordinary one."""
    brevity = max(math.log(AMPLE_DURATION_MS / duration_ms), 0)
    simplicity = max(math.log(AMPLE_TURNS / max(turns, 0.1)), 0)
    haste = max(math.log(AMPLE_MS_PER_TURN * max(turns, 0.1) / duration_ms), 0)
    grain, (low, high) = median(map(_grain, traces)), USUAL_GRAIN
    for_grain = min(GRAIN_SLOPE * max(low - grain, grain - high, 0), MAX_FOR_GRAIN)
    for_grain = max(for_grain, LEAST_FOR_SPARSE * (step_ms > SPARSE_STEP_MS))
    total = (
        BREVITY_SLOPE * brevity + SIMPLICITY_SLOPE * simplicity + HASTE_SLOPE * haste + for_grain
    )
    few_strokes = median(map(_strokes, traces)) < AMPLE_STROKES
    return max(total, LEAST_FOR_FEW_STROKES * few_strokes)


def pressure_is_made_up(token: Token) -> bool:
    """Whether it merely follows the pen's speed, or the progress of each stroke."""
    if token.pressure is None or not pressure_varies(token):
        return False
    progress = np.zeros(len(token))
    for stroke in token.strokes():
        progress[stroke] = np.linspace(0, 1, stroke.stop - stroke.start)
    steps = np.abs(np.gradient(token.x + 1j * token.y))
    values = np.array((token.pressure, steps, progress))[:, token.pen_down]
    pressure, *others = values.argsort().argsort() - (values.shape[1] - 1) / 2  # centred ranks
    return bool(np.abs(np.dot(others, pressure)).max() > MADE_UP_CORRELATION * pressure @ pressure)


def _strokes(trace: Floats) -> int:
    """Counted on the trace, so that lifts which had to be inferred count too."""
    *_, ink = trace.T
    return 1 + int(((ink[1:] < 0.9) & (ink[:-1] >= 0.9)).sum())


def _grain(trace: Floats) -> float:
    """The log ratio of the path's usual fourth difference to its third, within strokes."""
    x, y, _, ink = trace.T
    inside = np.convolve(ink, np.ones(5) / 5, "valid") > 0.98
    if not inside.any():
        return math.inf
    third = np.diff(x + 1j * y, 3)
    finer, coarser = (np.median(np.abs(each[inside])) for each in (np.diff(third), third[1:]))
    return math.log((finer + 1e-12) / (coarser + 1e-12))
