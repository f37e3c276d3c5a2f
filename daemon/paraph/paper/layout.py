"""Finding the signature among a page's marks: print, specks, blots and other handwriting."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from paraph.errors import InputError
from paraph.paper.background import Mask
from paraph.paper.rules import Runs, find_rules, follow_dots
from paraph.paper.scans import Box
from paraph.signature.token import Floats

EIGHT_WAYS = np.ones((3, 3), np.bool_)
MAX_MARKS = 100_000
_MIN_SIZE = 16  # pixels across the signature's largest mark
_MAX_ARTWORKS = 30
_DOT = 6  # pixels, the most that a dotted line is thick
_SURE_ROW, _LIKELY_ROW = 8, 4  # letters on one baseline


class NoSignatureError(InputError):
    """The page is blank, or holds nothing like handwriting."""


@dataclass(frozen=True)
class Location:
    box: Box
    signature: Mask  # the size of the page
    rules: Mask
    on_form: bool  # among print or rules


class _Marks:
    """The connected marks of a mask, each measured."""

    def __init__(self, mask: Mask) -> None:
        self.labels, count = ndimage.label(mask, EIGHT_WAYS)
        if count > MAX_MARKS:
            raise NoSignatureError("the page is too speckled to find a signature", "scan it again")
        down, across = Runs.of(mask), Runs.of(mask.T)
        owners = self.labels[down.top, down.x] - 1
        self.left, self.top = np.full((2, count), max(mask.shape))
        self.right, self.bottom = np.zeros((2, count), np.intp)
        np.minimum.at(self.left, owners, down.x)
        np.minimum.at(self.top, owners, down.top)
        np.maximum.at(self.right, owners, down.x + 1)
        np.maximum.at(self.bottom, owners, down.top + down.length)
        self.width, self.height = self.right - self.left, self.bottom - self.top
        self.size = np.maximum(self.width, self.height)
        self.area = np.bincount(owners, down.length, count)
        crossings = np.bincount(self.labels[across.x, across.top] - 1, minlength=count)
        self.length: Floats = np.hypot(np.bincount(owners, minlength=count), crossings)
        self.thickness = self.area / self.length
        # Steps in the upper outline: handwriting is full of them, and a frame has almost none.
        level = mask[down.top, down.x - 1] & ((down.top == 0) | ~mask[down.top - 1, down.x - 1])
        self.steps = np.bincount(owners, ~level, count)

    def borders(self) -> Mask:
        """Marks that line half a side of the page: the scanner's lid, or the card's shadow."""
        sides = self.labels[0], self.labels[-1], self.labels[:, 0], self.labels[:, -1]
        shares = [np.bincount(side, minlength=len(self.size) + 1)[1:] / len(side) for side in sides]
        borders: Mask = (np.max(shares, axis=0) > 0.5) & (self.steps < 0.25 * self.length)
        return borders

    def paint(self, chosen: Mask) -> Mask:
        left, top, right, bottom = self.box(chosen)
        window, mask = np.s_[top:bottom, left:right], np.zeros(self.labels.shape, np.bool_)
        mask[window] = np.append(False, chosen)[self.labels[window]]
        return mask

    def box(self, chosen: Mask) -> Box:
        left, top = int(self.left[chosen].min()), int(self.top[chosen].min())
        return left, top, int(self.right[chosen].max()), int(self.bottom[chosen].max())

    def near(self, box: Box, across: float, down: float) -> Mask:
        left, top, right, bottom = box
        beside = np.maximum(self.left - right, left - self.right) <= across
        near: Mask = beside & (np.maximum(self.top - bottom, top - self.bottom) <= down)
        return near


def locate(mask: Mask) -> Location:
    """The page's largest piece of handwriting."""
    marks = _Marks(mask)
    if not (marks.size >= _MIN_SIZE).any():
        raise NoSignatureError("the page is blank: there is no signature on it")
    rules = find_rules(mask, marks.labels)
    if ruled := bool(rules.any()):
        marks = _Marks(mask ^ rules)
    printed = _print(marks, rules)
    if (dots := printed & (marks.height <= _DOT)).any():
        rules |= follow_dots(mask, marks.paint(dots))
        ruled, marks = True, _Marks(mask ^ rules)
        printed = _print(marks, rules)
    written = ~printed & ~marks.borders()
    if on_form := ruled or bool(printed.any()):
        written &= (marks.steps > 0.03 * marks.length) | (marks.size < 0.3 * min(mask.shape))

    seeds = written & (marks.size >= _MIN_SIZE) & (marks.length > 8 * marks.thickness)
    seeds &= marks.steps >= 8
    if (letters := printed & (marks.height > _DOT)).any():
        seeds &= marks.height > 1.7 * np.median(marks.height[letters])
    for _ in range(_MAX_ARTWORKS):
        seed = int(np.argmax(seeds * written * marks.steps * np.sqrt(marks.height)))
        if not (on_form and written[seed]) or (artwork := _artwork(marks, seed)) is None:
            break
        written &= ~artwork
    if not (seeds & written)[seed]:
        raise NoSignatureError("there is no signature on the page, only print, lines or specks")
    pen = marks.thickness[seed]
    written &= (marks.thickness < 3.5 * pen) & (marks.area >= 0.7 * pen**2)

    chosen = _gather(marks, seed, written & (marks.size > 4 * pen), on_form)
    box = marks.box(chosen)
    margin = 0.15 * (box[3] - box[1])
    chosen |= written & marks.near(box, margin, margin)  # dots, which may not stretch the search
    return Location(marks.box(chosen), marks.paint(chosen), rules, on_form)


def _artwork(marks: _Marks, mark: int) -> Mask | None:
    """The marks of a bar code, which is too dense for a pen, or of a stamp with a regular rim."""
    own = np.arange(len(marks.size)) == mark
    left, top, right, bottom = box = marks.box(own)
    window = marks.labels[top:bottom, left:right]
    if min(window.shape) > 2 * _MIN_SIZE and np.count_nonzero(window) > 0.42 * window.size:
        return marks.near(box, 0, 0)
    ink = window == mark + 1
    if ndimage.maximum_filter(ink[::-1, ::-1], 3)[ink].mean() > 0.95:  # the same upside down
        stamp: Mask = own | (marks.near(box, 0, 0) & (marks.size < 0.2 * marks.size[mark]))
        return stamp
    return None


def _gather(marks: _Marks, seed: int, strokes: Mask, on_form: bool) -> Mask:
    """The seed and the strokes within reach of it. A form has other writing, so reach less."""
    chosen: Mask = np.arange(len(strokes)) == seed
    while True:
        tallest, widest = marks.height[chosen].max(), marks.width[chosen].max()
        reach = max(tallest, 0.4 * widest)
        across, down = (1.2 * reach, 0.25 * reach) if on_form else (3 * reach, 0.8 * reach)
        grown = chosen | (strokes & marks.near(marks.box(chosen), across, down))
        if grown.sum() == chosen.sum():
            return chosen
        chosen = grown


def _print(marks: _Marks, rules: Mask) -> Mask:
    """Marks in rows that keep to a baseline as no hand does: type, and dotted lines."""
    count = len(marks.size)
    if count < _LIKELY_ROW:
        return np.zeros(count, np.bool_)
    # Each mark is paired with those that start nearest to where it ends.
    starts, ends = (np.column_stack([x, 2 * marks.bottom]) for x in (marks.left, marks.right))
    b = KDTree(starts).query(ends, min(count, 4))[1]
    a, b = np.arange(count).repeat(b.shape[1]), b.ravel()
    low, high = np.sort([marks.height[a], marks.height[b]], axis=0)
    gap, drop = marks.left[b] - marks.right[a], np.abs(marks.bottom[a] - marks.bottom[b])
    dashes = (high <= _DOT) & (np.abs(marks.width[a] - marks.width[b]) <= 2) & (drop <= 1)
    letters = (high > 4) & (high <= 2 * low) & (drop <= 0.45 * high) & (gap <= 1.2 * high)
    linked = (a != b) & (gap >= -0.2 * low) & (letters | (dashes & (gap <= 4 * marks.size[a])))
    rows = _groups(count, a[linked], b[linked])

    level = np.isin(np.arange(count), a[linked & (drop <= np.maximum(1, 0.04 * high))])
    # Handwriting gets a false baseline where a rule was cut from under it.
    on_rules = marks.labels.ravel()[np.flatnonzero(rules[1:])]
    level[on_rules[on_rules > 0] - 1] = False
    members, aligned = np.bincount(rows), np.bincount(rows, level) + 1
    regular = aligned >= 0.65 * members
    printed: Mask = (regular & (aligned >= _SURE_ROW))[rows]
    if printed.any() or rules.any():
        small = marks.height < 0.4 * marks.height.max()
        printed |= (regular & (aligned >= _LIKELY_ROW))[rows] & (small | (aligned[rows] >= 5))
    return printed


def _groups(count: int, a: NDArray[np.intp], b: NDArray[np.intp]) -> NDArray[np.int32]:
    links = coo_array((np.ones(len(a)), (a, b)), shape=(count, count))
    groups: NDArray[np.int32] = connected_components(links, directed=False)[1]
    return groups
