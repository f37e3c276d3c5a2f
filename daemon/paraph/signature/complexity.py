"""How much there is in a signature for a forger to get wrong."""

from typing import NamedTuple

import numpy as np

from paraph.signature.features import STEP_MS, Ink
from paraph.signature.token import Token

PRESSURE_LEVEL_WIDTH = 0.01
MAX_SHARE_AT_ONE_LEVEL = 0.4
_LONGEST_STEP_MS = 35


class Complexity(NamedTuple):
    """The amount of writing in a token, whatever its size."""

    ink_ms: float  # time on the pad
    turns: float  # full turns of direction; a circle makes one


def complexity(token: Token) -> Complexity:
    samples = Ink(token)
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
