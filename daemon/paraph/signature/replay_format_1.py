"""Comparing with the fingerprints that vaults of format 1 hold: velocity at even times."""

from collections.abc import Sequence

import numpy as np

from paraph.signature.token import Floats

FORMAT = b"\x01"
MAX_DIFFERENCE = 0.085

_POINTS, _FINE = 64, 8
SIZE = len(FORMAT) + 4 * _POINTS
_MIN_MOVING_POINTS = 30  # with fewer, long pauses have squeezed all signatures to one likeness
_WINDOW = np.hanning(4 * _FINE + 1)
_RAMP = np.linspace(-1, 1, _POINTS)


def fingerprint(x: Floats, y: Floats, t: Floats) -> bytes:
    steps = np.diff(np.maximum.accumulate(t)) + 1e-6
    steps = np.minimum(steps, steps.sum() - steps.max(initial=0) + 1e-6)
    clock = np.concatenate(([0], steps.cumsum()))
    grid = np.linspace(0, clock[-1], _POINTS * _FINE + len(_WINDOW))
    moves = np.diff(np.convolve(np.interp(grid, clock, x + 1j * y), _WINDOW, "valid")[::_FINE])
    moves /= max(float(np.linalg.norm(moves)), 1e-9)
    return FORMAT + moves.view(np.float64).astype("<f2").tobytes()


def is_replay(fingerprint: bytes, earlier: Sequence[bytes]) -> bool:
    halves = np.frombuffer(b"".join(each[1:] for each in (fingerprint, *earlier)), "<f2")
    table = halves.astype(np.float64).view(np.complex128).reshape(-1, _POINTS)
    moves, others = table[0], table[1:]
    if np.abs(moves).sum() ** 2 < _MIN_MOVING_POINTS:
        return False
    # Complex multiples cover turning, and the slopes the slip at either end from resampling.
    slope = np.gradient(moves)
    basis = np.linalg.qr(np.stack((moves, slope, slope * _RAMP), axis=1)).Q
    explained = (np.abs(others @ basis.conj()) ** 2).sum(axis=1)
    share = explained / np.maximum((np.abs(others) ** 2).sum(axis=1), 1e-9)
    return bool(1 - share.max(initial=0) < MAX_DIFFERENCE**2)
