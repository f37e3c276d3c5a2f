"""Removing ruled lines and boxes, and keeping the strokes that cross them.

A rule is told from a writer's own underline by being straight to within a pixel.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from paraph.paper.background import Mask
from paraph.signature.token import Floats

MAX_SKEW = 0.09  # as a slope: five degrees
_MIN_LENGTH = 100  # pixels; a hand can keep straight for fewer
_MIN_SIDE = 24  # pixels, for the side of a box
_MAX_CANDIDATES = 200
_VOTERS = 3000


class Runs(NamedTuple):
    """Unbroken stretches of ink down the columns, from left to right."""

    x: NDArray[np.intp]
    top: NDArray[np.intp]
    length: NDArray[np.intp]

    @classmethod
    def of(cls, mask: Mask) -> "Runs":
        # Ink is sparse, so sorting its pixels costs less than turning the page on its side.
        height, width = mask.shape
        if mask.flags.c_contiguous:
            y, x = np.divmod(np.flatnonzero(mask), width)
        else:
            x, y = np.divmod(np.flatnonzero(mask.T), height)
        places = np.sort(x * (height + 1) + y)
        starts = np.flatnonzero(np.diff(places, prepend=-2) > 1)
        x, top = np.divmod(places[starts], height + 1)
        return cls(x, top, np.diff(starts, append=len(places)))

    @property
    def middles(self) -> Floats:
        return self.top + self.length / 2

    def only(self, chosen: Mask | NDArray[np.intp]) -> "Runs":
        return Runs(*(column[chosen] for column in self))


def find_rules(mask: Mask, labels: NDArray[np.int32]) -> Mask:
    """The pixels of `mask` that belong to rules alone. `labels` numbers its connected marks."""
    across = _rules_across(mask, labels, None)
    return across | _rules_across((mask ^ across).T, labels.T, across.T if across.any() else None).T


def find_sides(mask: Mask, rails: Mask) -> Mask:
    """The sides of boxes whose tops and bottoms are the `rails`, already taken out of `mask`."""
    return _rules_across(mask.T, mask.T.astype(np.int32), rails.T).T


def follow_dots(mask: Mask, dots: Mask) -> Mask:
    """The pixels of dotted rules, given some of their `dots`: a signature runs into the rest."""
    found, runs, known = np.zeros_like(mask), Runs.of(mask), Runs.of(dots)
    for line in _lines(known, mask.shape[1], _MIN_SIDE):
        left, right = line.x[0], line.x[-1]
        if len(line.x) >= _MIN_SIDE / 2 and right - left >= 2 * _MIN_SIDE:
            on_line = np.abs(runs.middles - _fit(line)(runs.x)) <= 1
            within = (runs.x > 3 * left - 2 * right) & (runs.x < 3 * right - 2 * left)
            mark_bare(found, runs.only(on_line & within), np.median(line.length))
    return found


def _rules_across(mask: Mask, labels: NDArray[np.int32], rails: Mask | None) -> Mask:
    """Those near the horizontal: long ones, and short ones with both ends on `rails`."""
    found, width = np.zeros_like(mask), mask.shape[1]
    shortest = _MIN_LENGTH if rails is None else _MIN_SIDE
    runs = Runs.of(mask)
    owners = labels[runs.top, runs.x]
    runs = runs.only(np.bincount(owners)[owners] >= _MIN_LENGTH)  # letters cast no votes
    for candidate in _lines(runs, width, shortest):
        for line in _straight_stretches(candidate, shortest, max(shortest, width // 20)):
            length, thickness = line.x[-1] - line.x[0] + 1, np.median(line.length)
            long = length >= max(_MIN_LENGTH, 30 * thickness, min(0.7 * width, 120 * thickness))
            if long or (rails is not None and length > 8 * thickness and _spans(line, rails)):
                mark_bare(found, line, thickness)
    return found


def _spans(line: Runs, rails: Mask) -> bool:
    ends = zip(line.top[[0, -1]], line.x[[0, -1]], strict=True)
    return all(rails[max(y - 5, 0) : y + 6, max(x - 5, 0) : x + 6].any() for y, x in ends)


def mark_bare(found: Mask, line: Runs, thickness: float) -> None:
    bare = line.only(line.length <= 1.25 * thickness + 1)  # a longer run is a crossing stroke
    for step in range(bare.length.max(initial=0)):
        found[bare.top + np.minimum(step, bare.length - 1), bare.x] = True


def _lines(runs: Runs, width: int, shortest: int) -> Iterator[Runs]:
    """The runs under each peak of a Hough transform of their middles, strongest first."""
    stride = min(2 + len(runs.x) // _VOTERS, shortest // 6)
    voting, middles = runs.x % stride == 0, runs.middles
    if not voting.any():
        return
    slopes = np.linspace(-MAX_SKEW, MAX_SKEW, 2 * min(int(MAX_SKEW * width / 3), 60) + 1)
    offset = MAX_SKEW * width + 2
    cells = ((middles[voting, None] - runs.x[voting, None] * slopes + offset) / 2).astype(np.intp)
    rows = cells.max() + 1
    cells += np.arange(len(slopes)) * rows
    votes, free = np.bincount(cells.ravel()), np.ones(len(middles), np.bool_)
    peaks = np.flatnonzero(votes * stride >= 0.5 * shortest)
    for _ in range(_MAX_CANDIDATES if len(peaks) else 0):
        peak = peaks[votes[peaks].argmax()]
        if votes[peak] * stride < 0.5 * shortest:
            return
        slope, height = slopes[peak // rows], 2 * (peak % rows) + 1 - offset
        near = free & (np.abs(middles - slope * runs.x - height) <= 2.5)
        free ^= near
        np.subtract.at(votes, cells[near[voting]].ravel(), 1)
        yield runs.only(near)


def _straight_stretches(runs: Runs, shortest: int, gap: int) -> Iterator[Runs]:
    for stretch in np.split(np.arange(len(runs.x)), np.flatnonzero(np.diff(runs.x) > gap) + 1):
        if len(stretch) < 0.6 * shortest or len(stretch) < 0.6 * np.ptp(runs.x[stretch]):
            continue
        line = runs.only(stretch)
        even = np.abs(line.length - np.median(line.length)) <= 1
        if even.sum() >= _MIN_SIDE / 2:
            off = np.abs(line.middles - _fit(line.only(even))(line.x))
            if (even & (off <= 0.75)).sum() >= max(0.9 * even.sum(), 0.6 * np.ptp(line.x)):
                yield line.only(off <= 1.5)


def _fit(line: Runs) -> Callable[[NDArray[np.intp]], Floats]:
    """The height of the least-squares line through the runs' middles."""
    x, y = line.x.mean(), line.middles.mean()
    slope = (line.x - x) @ line.middles / max(np.sum((line.x - x) ** 2), 1)
    return lambda at: y + slope * (at - x)
