"""Whether a set of samples is one signature by one person."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from paraph.signature.comparator import Comparator, Sample
from paraph.signature.fusion import Fuser, judge
from paraph.signature.references import References

OTHER_HAND_RATIO = 1.3  # of `unlikeness` to one reference


def unlikeness(
    references: Sequence[Sample],
    sample: Sample,
    comparator: Comparator[Sample],
    fusers: Sequence[Fuser],
) -> float:
    """Above 1, these references would reject the sample outright, were they hard to imitate."""
    judgement = judge(fusers, References(comparator, references, handicap=False).evidence(sample))
    return judgement.distance / judgement.fuser.reject_above


def other_hand(
    samples: Sequence[Sample], comparator: Comparator[Sample], fusers: Sequence[Fuser]
) -> list[int]:
    """The positions of the samples outside the largest group of like ones; empty for one hand."""
    group = np.arange(len(samples))
    for a, b in combinations(range(len(samples)), 2):
        if (
            group[a] != group[b]
            and unlikeness([samples[a]], samples[b], comparator, fusers) < OTHER_HAND_RATIO
        ):
            group[group == group[b]] = group[a]
    return np.flatnonzero(group != np.bincount(group).argmax()).tolist()


def two_hands(others: Sequence[int]) -> str:
    numbers = ", ".join(str(position + 1) for position in others)
    return (
        f"the samples are not all one signature (unlike the rest: {numbers}); "
        "enrol one person, signing one way"
    )
