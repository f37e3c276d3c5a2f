"""The default comparator: the measures, taken with every signature near its template's tempo.

Derivatives at a fixed rate see less in slow writing, so that any two slow signatures look alike.
And a customer who comes back slower would differ in every measure for that one reason.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property, partial
from statistics import median
from typing import NamedTuple

import numpy as np

from paraph.signature import measures
from paraph.signature.comparator import Comparator
from paraph.signature.features import InkSamples, TimeFunctions
from paraph.signature.imitability import (
    FOR_MADE_UP_PRESSURE,
    Complexity,
    complexity,
    handicap,
    pressure_is_made_up,
    pressure_varies,
)
from paraph.signature.token import Floats, Token

MAX_MS_PER_TURN = 250  # a slower template is hurried to this; about a quarter of writers are
PULL = 0.7  # the share of a difference in log duration that is taken out; the rest is evidence
AIR_SHARE = 0.7  # of time above the pad that counts in a duration
TEMPO_STEP = 1.1  # tempos are rounded to powers of this, so that the lab can reuse comparisons

# From the least residual to any reference in each part of the questioned signature.
LOCAL = ("all_parts", "worst_parts")
_WORST_PARTS = measures.PARTS // 4
MEASURES = (*measures.MEASURES, *LOCAL)


class Tempo(NamedTuple):
    """The pace at which a template and its questioned signatures are described."""

    clock: float  # multiplies all times
    duration_ms: float  # of the template, on that clock


class Writing:
    """A token, ready to be described at any template's tempo."""

    def __init__(self, token: Token) -> None:
        self._token, self.ink, self._has_pressure = token, InkSamples(token), pressure_varies(token)
        self._kept: dict[Tempo, TimeFunctions] = {}

    @cached_property
    def complexity(self) -> Complexity:
        return complexity(self._token)

    @cached_property
    def made_up_pressure(self) -> bool:
        return pressure_is_made_up(self._token)

    def duration_ms(self, clock: float) -> float:
        return max(self.ink.duration_ms(clock, AIR_SHARE), 1)

    def clock_at(self, tempo: Tempo) -> float:
        pull: float = (tempo.duration_ms / self.duration_ms(tempo.clock)) ** PULL
        return tempo.clock * pull

    def at(self, tempo: Tempo) -> TimeFunctions:
        return TimeFunctions.of(self.ink.trace(self.clock_at(tempo)), self._has_pressure)

    def kept_at(self, tempo: Tempo) -> TimeFunctions:
        if tempo not in self._kept:
            self._kept[tempo] = self.at(tempo)
        return self._kept[tempo]


def _rounded(value: float) -> float:
    return TEMPO_STEP ** round(math.log(value, TEMPO_STEP))


def tempo_of(enrolled: Sequence[Writing]) -> Tempo:
    sizes = (each.complexity for each in enrolled)
    ms_per_turn = median(ink_ms / max(turns, 1) for ink_ms, turns in sizes)
    clock = _rounded(MAX_MS_PER_TURN / max(ms_per_turn, MAX_MS_PER_TURN))
    return Tempo(clock, _rounded(median(each.duration_ms(clock) for each in enrolled)))


def _compare(
    references: Sequence[Writing], questioned: Writing, tempo: Tempo | None = None
) -> Floats:
    tempo = tempo or tempo_of(references)
    described = [each.kept_at(tempo) for each in references]
    return measures.compare_in_parts(described, questioned.at(tempo))


@cache
def _at(tempo: Tempo) -> Comparator[Writing]:
    return replace(AT_ONE_TEMPO, compare=partial(_compare, tempo=tempo), suited_to=None)


def _with_local(table: Floats, pooled: Floats) -> Floats:
    """A writer may do each part as in a different reference, but a forger slips somewhere."""
    count = len(measures.MEASURES)
    least = sorted(np.minimum.reduce(table[:, count:]).tolist())
    pooled[count] = sum(least) / len(least)
    pooled[count + 1] = sum(least[-_WORST_PARTS:]) / _WORST_PARTS
    return pooled[: len(MEASURES)]


def _retracing(table: Floats) -> float:
    """The residual that two parts in five stay under: an edit leaves those of a copy alone."""
    parts = table[:, len(measures.MEASURES) :].copy()
    parts.sort()
    return float(min(parts[:, 2 * measures.PARTS // 5].tolist()))


def _usual_step_ms(writing: Writing) -> float:
    t = writing.ink.samples[2]
    return float(np.median(np.diff(t, append=t[-1])))


def _handicap(enrolled: Sequence[Writing]) -> float:
    tempo, turns = tempo_of(enrolled), median(each.complexity.turns for each in enrolled)
    duration_ms = median(each.duration_ms(tempo.clock) for each in enrolled)
    traces = [each.ink.trace(tempo.clock) for each in enrolled]
    made_up = median(each.made_up_pressure for each in enrolled)
    step_ms = tempo.clock * median(_usual_step_ms(each) for each in enrolled)
    return handicap(duration_ms, turns, step_ms, traces) + FOR_MADE_UP_PRESSURE * made_up


_COST = MEASURES.index("cost")
AT_ONE_TEMPO: Comparator[Writing] = Comparator(
    MEASURES,
    Writing,
    _compare,
    {
        aspect: np.append(members, [aspect == "shape"] * len(LOCAL))
        for aspect, members in measures.ASPECTS.items()
    },
    nearness=_COST,
    # A whole-signature property borrows the alignment's spread, which is known far better.
    spread_of=[
        column if name in measures.ALIGNED + LOCAL else _COST
        for column, name in enumerate(MEASURES)
    ],
    symmetric=False,
    suited_to=lambda enrolled: _at(tempo_of(enrolled)),
    complete=_with_local,
    handicap=_handicap,
    retracing=_retracing,
)
