"""A subject's references, checked to be one hand and prepared for matching."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations, starmap
from typing import Any

import numpy as np

from paraph.errors import InputError
from paraph.signature.comparator import Comparator, Sample
from paraph.signature.fusion import Fuser, judge
from paraph.signature.model import Model, default_model
from paraph.signature.references import PooledReferences
from paraph.signature.token import Token

MAX_ENROLLED = 10


@dataclass(frozen=True, repr=False)
class Template:
    """One way of signing, prepared once so that each `match` is quick."""

    model: Model
    references: PooledReferences[Any]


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
    return Template(model, PooledReferences(comparator, enrolled, added))


OTHER_HAND_RATIO = 1.3  # of `unlikeness` to one reference
UNSTEADY_MARGIN, MAX_UNSTEADY_RATIO = 1.5, 2  # over the closest pair, and the most that allows


def unlikeness(
    references: Sequence[Sample],
    sample: Sample,
    comparator: Comparator[Sample],
    fusers: Sequence[Fuser],
) -> float:
    """Above 1, these references would reject the sample outright, were they hard to imitate."""
    judgement = judge(
        fusers, PooledReferences(comparator, references, handicap=False).evidence(sample)
    )
    return judgement.distance / judgement.fuser.reject_above


def other_hand(
    samples: Sequence[Sample], comparator: Comparator[Sample], fusers: Sequence[Fuser]
) -> list[int]:
    """The positions of the samples outside the largest group of like ones; empty for one hand."""

    @cache
    def gap(a: int, b: int) -> float:
        return unlikeness([samples[a]], samples[b], comparator, fusers)

    def outside(limit: float) -> list[int]:
        group = np.arange(len(samples))
        for a, b in pairs:
            if group[a] != group[b] and gap(a, b) < limit:
                group[group == group[b]] = group[a]
        return np.flatnonzero(group != np.bincount(group).argmax()).tolist()

    pairs = list(combinations(range(len(samples)), 2))
    if (others := outside(OTHER_HAND_RATIO)) and len(samples) > 2:
        # A tremor sets all the samples apart alike, where two people make two close groups.
        limit = min(UNSTEADY_MARGIN * min(starmap(gap, pairs)), MAX_UNSTEADY_RATIO)
        return outside(max(limit, OTHER_HAND_RATIO))
    return others


def two_hands(others: Sequence[int]) -> str:
    numbers = ", ".join(str(position + 1) for position in others)
    return (
        f"the samples are not all one signature (unlike the rest: {numbers}); "
        "enrol one person, signing one way"
    )
