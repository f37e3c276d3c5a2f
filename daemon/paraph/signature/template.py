"""A subject's references, prepared for matching."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, Generic

import numpy as np

from paraph.errors import InputError
from paraph.signature.adaptation import MAX_ADAPTED
from paraph.signature.comparator import Comparator, Sample
from paraph.signature.fusion import Evidence, Fuser, judge
from paraph.signature.model import Model, default_model
from paraph.signature.token import Floats, Token

MAX_ENROLLED = 10
FLOOR = 0.03  # added to each measure ahead of its logarithm: smaller differences are noise
NEARNESS_POWER = 4
OTHER_HAND_RATIO = 1.3  # to outright rejection by one reference


class References(Generic[Sample]):
    """What a template knows without a model."""

    def __init__(
        self,
        comparator: Comparator[Sample],
        enrolled: Sequence[Sample],
        adapted: Sequence[Sample] = (),
    ) -> None:
        self._comparator = comparator
        self._enrolled = count = len(enrolled)
        self._all = [*enrolled, *adapted[-MAX_ADAPTED:]]

        # Only the enrolled set the spread, so that no addition can widen it.
        self._spreads = np.full(len(comparator.measures), np.nan)
        if count > 1:
            among = np.zeros((count, count, len(comparator.measures)))
            for i in range(1, count):
                among[i, :i] = among[:i, i] = comparator.compare(enrolled[:i], enrolled[i])
            others = among[~np.eye(count, dtype=np.bool_)].reshape(count, count - 1, -1)
            each = np.array([_pool(table, self._nearness(table)) for table in others])
            known = slice(comparator.with_spread)
            self._spreads[known] = _log(_pool(each, np.ones(count)))[known]

    def evidence(self, questioned: Sample) -> Evidence:
        table = self._comparator.compare(self._all, questioned)
        count, weights = self._enrolled, self._nearness(table)
        anchored = _log(_pool(table[:count], weights[:count]))
        if count == len(table):
            return Evidence(anchored, self._spreads, count)
        # Additions may not bring in a measure, such as pressure, that the enrolled lack.
        distances = np.where(np.isnan(anchored), np.nan, _log(_pool(table, weights)))
        return Evidence(distances, self._spreads, count, anchored, 1 - count / len(table))

    def _nearness(self, table: Floats) -> Floats:
        """Nearer references count for more, as some people sign in two ways."""
        if self._comparator.nearness is None:
            return np.ones(len(table))
        return (table[:, self._comparator.nearness] + FLOOR) ** -NEARNESS_POWER


def _pool(table: Floats, weights: Floats) -> Floats:
    """The weighted mean of each column, over the rows that have it; NaN if none does."""
    missing = np.isnan(table)
    if not missing.any():
        return weights @ table / float(weights.sum())
    totals = weights @ ~missing
    totals[totals == 0] = np.nan
    return weights @ np.where(missing, 0, table) / totals


def _log(measures: Floats) -> Floats:
    return np.log(measures + FLOOR)


@dataclass(frozen=True, repr=False)
class Template:
    """One way of signing, prepared once so that each `match` is quick."""

    model: Model
    references: References[Any]


def other_hand(
    samples: Sequence[Sample], comparator: Comparator[Sample], fusers: Sequence[Fuser]
) -> list[int]:
    """The positions of the fewest samples that resemble none of the rest; empty for one hand."""
    group = np.arange(len(samples))
    for a, b in combinations(range(len(samples)), 2):
        if group[a] != group[b]:
            judgement = judge(fusers, References(comparator, [samples[a]]).evidence(samples[b]))
            if judgement.distance < OTHER_HAND_RATIO * judgement.fuser.reject_above:
                group[group == group[b]] = group[a]
    return np.flatnonzero(group != np.bincount(group).argmax()).tolist()


def two_hands(others: Sequence[int]) -> str:
    numbers = ", ".join(str(position + 1) for position in others)
    return (
        f"the samples are not all one signature (unlike the rest: {numbers}); "
        "enrol one person, signing one way"
    )


def build_template(
    tokens: Sequence[Token],
    *,
    adapted: Sequence[Token] = (),
    model: Model | None = None,
    check: bool = True,
) -> Template:
    """Prepare the enrolled `tokens`, and those `adapted` since (oldest first), for `match`.

    Thresholds hold for 3 to 10 enrolled tokens. Tokens that are not all one signature are
    refused, unless `check` is off, as it is for a template that is already stored.
    """
    if not 1 <= len(tokens) <= MAX_ENROLLED:
        raise InputError(f"a template takes 1 to {MAX_ENROLLED} signatures, not {len(tokens)}")
    model = model or default_model()
    comparator = model.comparator
    enrolled, added = ([*map(comparator.describe, each)] for each in (tokens, adapted))
    if check and (others := other_hand(enrolled, comparator, model.fusers)):
        raise InputError(two_hands(others))
    return Template(model, References(comparator, enrolled, added))
