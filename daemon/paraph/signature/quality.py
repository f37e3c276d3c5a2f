"""Whether a capture is worth judging, and whether a set of them is worth enrolling."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import combinations

import numpy as np

from paraph.errors import InputError
from paraph.signature.imitability import complexity
from paraph.signature.model import Model, default_model
from paraph.signature.replay import fingerprint, is_replay
from paraph.signature.template import MAX_ENROLLED, other_hand, two_hands, unlikeness
from paraph.signature.token import Token

MIN_SAMPLES = 3
MAX_EXTRA_SAMPLES = 3

MIN_POINTS, MIN_DURATION_MS, MIN_EXTENT_MM = 10, 150, 3  # of any capture
MIN_INK_MS, MIN_TURNS = 300, 1.75  # of a signature to enrol; a circle makes one turn
MAX_HANDICAP = 0.5  # with more, even the owner would seldom be accepted
OUTLIER_RATIO = 1.5  # to the next worst sample
INCONSISTENT_RATIO = 2  # of the usual distance between samples to outright rejection


def capture_problem(token: Token) -> str | None:
    """Why this capture cannot be a signature, with what to do; None if it can be judged."""
    down = token.pen_down
    if down.sum() < MIN_POINTS:
        return "too little was written; ask for the full signature"
    if np.ptp(token.t[down]) < MIN_DURATION_MS:
        return "the writing was too brief; ask for the full signature (a file's times are in ms)"
    if np.hypot(np.ptp(token.x[down]), np.ptp(token.y[down])) < MIN_EXTENT_MM:
        return "the writing is too small to read; ask for the full signature at its usual size"
    return None


@dataclass(frozen=True)
class Review:
    """At most one of the two is set."""

    outlier: int | None = None  # drop this sample and ask again
    refusal: str | None = None


def review_enrolment(tokens: Sequence[Token], *, model: Model | None = None) -> Review:
    """Say why these samples would protect no one, or else name the one unlike the rest."""
    if not tokens:
        raise InputError("there is no signature to enrol")
    model = model or default_model()
    fusers, comparator = model.fusers, model.comparator.remembering()
    samples = [comparator.describe(token) for token in tokens]
    ink_ms, turns = np.median([complexity(token) for token in tokens], axis=0)
    if ink_ms < MIN_INK_MS or turns < MIN_TURNS or comparator.handicap(samples) > MAX_HANDICAP:
        return Review(
            refusal="the signature is too simple to protect anyone; ask for the full name"
        )
    if len(tokens) < 2:
        return Review()
    prints = [fingerprint(token) for token in tokens]
    if any(is_replay(each, prints[:i]) for i, each in enumerate(prints)):
        return Review(refusal="one sample is a copy of another; each must be signed afresh")

    badness = partial(unlikeness, comparator=comparator, fusers=fusers)
    outlier = None
    if len(samples) >= MIN_SAMPLES:
        each = [badness(samples[:i] + samples[i + 1 :], one) for i, one in enumerate(samples)]
        if max(each) > max(1, OUTLIER_RATIO * sorted(each)[-2]):
            outlier = each.index(max(each))
            del samples[outlier]
    if np.median([badness([a], b) for a, b in combinations(samples, 2)]) > INCONSISTENT_RATIO:
        return Review(
            refusal="the signatures are too inconsistent to protect anyone; "
            "start again, and ask for the same signature each time"
        )
    if others := other_hand(samples, comparator, fusers):
        kept = [position for position in range(len(tokens)) if position != outlier]
        if outlier is not None or len(others) > 1 or len(samples) < MIN_SAMPLES:
            return Review(refusal=two_hands([kept[position] for position in others]))
        outlier = others[0]
    return Review(outlier=outlier)


@dataclass
class Enrolment:
    """The enrol loop's policy.

    While `wants_more`, `add` a token that has no `capture_problem`; stop early if no more are
    to be had. Then `finish`, and store `tokens` unless that returns a refusal.
    """

    samples: int = 5
    model: Model | None = None
    tokens: list[Token] = field(default_factory=list)
    dropped: int = 0

    def __post_init__(self) -> None:
        if not 1 <= self.samples <= MAX_ENROLLED:
            raise InputError(f"enrolment takes 1 to {MAX_ENROLLED} samples, not {self.samples}")

    @property
    def wants_more(self) -> bool:
        return len(self.tokens) < self.samples and self.dropped <= MAX_EXTRA_SAMPLES

    def add(self, token: Token) -> int | None:
        """Take a sample. Returns the position of the one dropped as an outlier, if any."""
        self.tokens.append(token)
        if self.wants_more:
            return None
        outlier = review_enrolment(self.tokens, model=self.model).outlier
        if outlier is not None:
            del self.tokens[outlier]
            self.dropped += 1
        return outlier

    def finish(self) -> str | None:
        """Why `tokens` must not be enrolled, or None."""
        # An outlier that could not be replaced is the only excuse for being short.
        needed = max(self.samples - 1, MIN_SAMPLES) if self.dropped else self.samples
        if len(self.tokens) < needed:
            alike = " alike" if self.dropped else ""
            return f"enrolment needs {needed} signatures{alike}, and has {len(self.tokens)}"
        return review_enrolment(self.tokens, model=self.model).refusal
