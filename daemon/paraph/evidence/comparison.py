"""Where a questioned signature departs from the references, in terms that an examiner can see.

Moments are paired by the matcher's alignment, with each signature at its own tempo.
The three aspects are for the eye, and decide nothing.
"""

from collections.abc import Sequence
from itertools import permutations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from paraph.signature.imitability import pressure_varies
from paraph.signature.measures import alignment
from paraph.signature.token import Floats, Token

USUAL_PERCENTILE = 99

_MOST_POINTS = 1000  # more than a graph can show
_SPEED_WINDOW_S = 0.02
_BLUR_S = 0.1  # a difference must last about this long to count
_LEAST_USUAL = {"shape": 0.2, "speed": 5, "pressure": 0.02}


class Trace:
    """A token's pen-down samples, thinned if very many, centred, and timed from the first."""

    def __init__(self, token: Token) -> None:
        self.token = token
        inked = np.flatnonzero(token.pen_down)
        self.samples = inked[:: len(inked) // _MOST_POINTS + 1]
        self.stroke = token.stroke_start.cumsum()[self.samples]
        self.t_s = (np.maximum.accumulate(token.t[self.samples]) - token.t[inked[0]]) / 1000
        place = token.x[self.samples] + 1j * token.y[self.samples]
        self.place: NDArray[np.complex128] = place - place.mean()
        self.pressure = None
        if token.pressure is not None and pressure_varies(token):
            self.pressure = token.pressure[self.samples]

        self.speed = np.zeros(len(place))  # mm/s
        for stroke in self.strokes():
            t_s, path = self.t_s[stroke], place[stroke]
            along = np.abs(np.diff(path, prepend=path[0])).cumsum()
            before, after = ((t_s + way * _SPEED_WINDOW_S).clip(t_s[0], t_s[-1]) for way in (-1, 1))
            covered = np.interp(after, t_s, along) - np.interp(before, t_s, along)
            self.speed[stroke] = covered / (after - before).clip(1e-3)

    def strokes(self) -> list[NDArray[np.intp]]:
        return np.split(np.arange(len(self.stroke)), np.flatnonzero(np.diff(self.stroke)) + 1)


class Pairing(NamedTuple):
    """Which moments of a reference and the questioned signature correspond."""

    reference: Trace
    path: NDArray[np.intp]  # rows of (point of the reference, point of the questioned)
    partner: NDArray[np.intp]  # the reference's point for each of the questioned's


class Difference(NamedTuple):
    """How far one aspect departs from the references along a signature."""

    amount: Floats  # at each point of the questioned signature
    usual: float  # the references stay below this among themselves, nearly always


def pair(reference: Trace, questioned: Trace) -> Pairing:
    columns = zip(
        (reference, questioned), alignment(reference.token, questioned.token).T, strict=True
    )
    path = np.column_stack([np.searchsorted(t.samples, each, "right") - 1 for t, each in columns])
    partner = np.interp(np.arange(len(questioned.t_s)), path[:, 1], path[:, 0])
    return Pairing(reference, path, partner.round().astype(np.intp))


def differences(pairings: Sequence[Pairing], questioned: Trace) -> dict[str, Difference]:
    """For each aspect that the questioned signature shares with two or more references."""
    references = [pairing.reference for pairing in pairings]
    among: dict[Trace, list[Pairing]] = {reference: [] for reference in references}
    for one, other in permutations(references, 2):
        among[one].append(pair(other, one))
    found = {}
    for aspect, least in _LEAST_USUAL.items():
        amount = _amount(aspect, pairings, questioned)
        own = [each for r in references if (each := _amount(aspect, among[r], r)) is not None]
        if amount is not None and own:
            usual = float(np.percentile(np.concatenate(own), USUAL_PERCENTILE))
            found[aspect] = Difference(amount, max(usual, least))
    return found


def _amount(aspect: str, pairings: Sequence[Pairing], trace: Trace) -> Floats | None:
    gaps = [gap for pairing in pairings if (gap := _gap(aspect, pairing, trace)) is not None]
    if not gaps:
        return None
    first, last = (np.searchsorted(trace.t_s, trace.t_s + way * _BLUR_S) for way in (-1, 1))
    running = np.concatenate(([0], np.median(gaps, axis=0).cumsum()))
    blurred: Floats = (running[last] - running[first]) / (last - first).clip(1)
    return blurred


def _gap(aspect: str, pairing: Pairing, trace: Trace) -> Floats | None:
    reference, partner = pairing.reference, pairing.partner
    if aspect == "speed":
        return np.abs(trace.speed - reference.speed[partner])
    if aspect == "pressure":
        if trace.pressure is None or reference.pressure is None:
            return None
        return np.abs(trace.pressure - reference.pressure[partner])
    # Moved, turned and scaled to lie on the questioned signature as well as it can.
    basis = np.column_stack((reference.place[partner], np.ones(len(partner))))
    gap: Floats = np.abs(trace.place - basis @ np.linalg.lstsq(basis, trace.place)[0])
    return gap
