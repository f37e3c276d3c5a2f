"""Signatures that give little to agree on. All are synthetic; tests/lab has the error rates."""

import numpy as np
import pytest

from paraph import build_template, match
from paraph.lab import alterations
from paraph.signature.quality import Review, review_enrolment
from support.scrawls import forgery, scrawl, scrawls


def judged(alter, token):
    return match(build_template([*map(alter, scrawls(1))]), alter(token))


@pytest.mark.parametrize(
    "alter",
    [
        alterations.mouse_pressure,
        lambda token: alterations.saturating(token, 8),
        lambda token: alterations.changed(token, pressure=np.round(token.pressure)),
    ],
    ids=["mouse", "saturated", "two levels"],
)
def test_pressure_that_says_nothing_counts_as_none(alter):
    for token in (scrawl(1, 9), forgery(1, 0)):
        result = judged(alter, token)
        assert not result.pressure_compared
        assert result == judged(alterations.without_pressure, token)


def test_agreeing_pressure_cannot_carry_a_signature_that_the_rest_refuses():
    for attempt in range(10):
        token = scrawl(1, attempt + 9, sloppiness=3 + attempt)
        bare = judged(alterations.without_pressure, token)
        ramped = judged(alterations.pressure_from_time, token)
        assert ramped.pressure_compared
        assert ramped.distance / ramped.accept_below > bare.distance / bare.accept_below / 1.08


@pytest.mark.parametrize("tempo", [6, 10, 18])
def test_slow_signers_are_served_and_their_forgers_stay_far(tempo):
    references = scrawls(1, tempo=tempo)
    assert review_enrolment(references) == Review()
    slow, usual = build_template(references), build_template(scrawls(1))
    assert match(slow, scrawl(1, 9, tempo=tempo)).accepted
    for attempt in range(100, 105):
        slowly = match(slow, scrawl(1, attempt, sloppiness=7, tempo=tempo))
        assert slowly.distance > 0.8 * match(usual, scrawl(1, attempt, sloppiness=7)).distance


def test_a_short_signature_must_agree_more_closely_or_is_not_enrolled():
    def copy_distance(share):
        tokens = [alterations.first_part(token, share) for token in scrawls(1, 1)]
        return match(build_template(tokens), tokens[0]).distance

    assert copy_distance(0.25) > 1.3 * copy_distance(0.5) > 1.5 * copy_distance(1)
    short = [alterations.first_part(token, 0.35) for token in scrawls(1)]
    assert "too simple" in review_enrolment(short).refusal
