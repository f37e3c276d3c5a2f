from base64 import b64decode

import numpy as np
import pytest

from paraph import InputError, Token, read_token
from paraph.lab.alterations import DISGUISES, changed, moved, noisy, resampled, slowed
from paraph.signature.replay import MAX_DIFFERENCE, difference, fingerprint, is_replay
from paraph.signature.synthetic import SyntheticSigner
from support.pads import Rig
from support.scrawls import scrawl, scrawls

# Of scrawl(1), as each format stored it.
STORED = {
    1: "AdKwCyVcrFMroCmsLSEwJS6sMIss4y0mJVAby6gQrP2sRqxsrYaaS6unLcmhzjC5JpQwUCiYLMUdP6RpqRusIa"
    "3TqDmslichGGoslSqbLKkrgignLJar4CpcsCieoa/ErROln7DHLnyw+zHprLQxJSWvLRsvcKYrMSiuBTGbrdku"
    "7qMIKRYsRqT7LaepNyvTqfKhxagaqquoKaELqnwtSKuFMcmpsjELlsws/ip/rEotyLBQLd2wfiw4rQag4ilxsN"
    "UvwLIeLtGxGiIorbWqyil/qXwwdihbMegvAzATMbApXC8cqOIlhawEq+OrTawxpWegdCb4LGUqGTDAKWYuCyU=",
    2: "Aqe23xM9T0Yc5dXnFEBTSh3k4TE60bHD8StZaFIh7svL+S0yE+rlDEBiXxuChBRFOg7h3/wpTFQ9EujW5x1CQP"
    "8MHiwzLBn12dLX6gMTEffZ1BdOHvPNtLPJ8BxBVVM/HPTm5Orq4eLqACpaILGQnMUKQVhRNQ7s29rrCR0bDw==",
}


def picked(token, samples, t=None):
    first = np.diff(samples, prepend=-1) > 0
    return Token(
        token.x[samples],
        token.y[samples],
        token.t[samples] if t is None else t,
        token.pen_down[samples],
        stroke_start=token.stroke_start[samples] & first,
    )


def with_lifts(token, longer_ms):
    return changed(token, t=token.t + longer_ms * token.stroke_start.cumsum())


def with_rests(token):
    """Three, of two seconds each, with the pen down."""
    repeats = np.ones(len(token), int)
    repeats[np.random.default_rng(len(token)).choice(len(token), 3, replace=False)] += 200
    samples = np.repeat(np.arange(len(token)), repeats)
    return picked(
        token, samples, token.t[samples] + 10 * (np.diff(samples, prepend=-1) == 0).cumsum()
    )


def with_dot(token, at_ms, beside_mm):
    dot = (
        [token.x.max() + beside_mm] * 4,
        [token.y[0]] * 4,
        at_ms + 10 * np.arange(4),
        [1] * 4,
        [1, 0, 0, 0],
    )
    own = token.x, token.y, token.t, token.pen_down, token.stroke_start
    *channels, starts = map(
        np.concatenate, zip(*((dot, own) if at_ms < 0 else (own, dot)), strict=True)
    )
    return Token(*channels, stroke_start=starts)


def with_two_dots(token):
    return with_dot(with_dot(token, token.t[-1] + 5000, 5), token.t[-1] + 10_000, 7)


def with_unmarked_lifts(token):
    return Token(*(channel[token.pen_down] for channel in (token.x, token.y, token.t)))


def without_lifts(token):
    """The pen jumps to each next stroke in one sample's time, and never leaves the pad."""
    down = token.pen_down
    waits = np.where(token.stroke_start[down], 10, np.diff(token.t[down], prepend=0))
    return Token(token.x[down], token.y[down], waits.cumsum())


PAUSES = {
    "longer lifts": lambda token: with_lifts(token, 200),
    "lifts of half a minute": lambda token: with_lifts(token, 28_000),
    "shorter lifts": lambda token: with_lifts(token, -30),
    "hover samples dropped": lambda token: picked(token, np.flatnonzero(token.pen_down)),
    "hover samples added": lambda token: resampled(token, 200, hover=True),
    "lifts unmarked": with_unmarked_lifts,
    "lifts taken out": without_lifts,
    "lifts taken out, on a faster pad": lambda token: resampled(without_lifts(token), 200),
    "rests": with_rests,
    "a wait with no samples": lambda token: changed(token, t=token.t + 900 * (token.t > 300)),
    "dots at both ends": lambda token: with_dot(with_two_dots(token), -3000, 9),
    "all at once": lambda token: noisy(
        moved(slowed(with_two_dots(with_rests(with_lifts(token, 300))), 1.2), degrees=8), 0.1
    ),
}


@pytest.fixture(scope="module")
def two_hundred():
    return [bytes(fingerprint(SyntheticSigner(3).sign(attempt))) for attempt in range(200)]


@pytest.mark.parametrize("disguise", DISGUISES | PAUSES)
def test_a_disguised_copy_is_recognised_among_two_hundred(two_hundred, disguise):
    for attempt in range(0, 200, 40):
        copy = (DISGUISES | PAUSES)[disguise](SyntheticSigner(3).sign(attempt))
        assert is_replay(fingerprint(copy), two_hundred)


@pytest.mark.parametrize("pad", ["wacom-stu-540", "wacom-stu-300"])
def test_a_copy_played_through_a_virtual_pad_is_recognised(two_hundred, pad):
    rig = Rig(pad)
    try:
        played = rig.sign(with_lifts(SyntheticSigner(3).sign(7), 200)).token
    finally:
        rig.close()
    assert is_replay(fingerprint(played), two_hundred)


def test_a_fresh_signature_is_none_of_two_hundred(two_hundred):
    for attempt in range(200, 250):
        assert not is_replay(fingerprint(SyntheticSigner(3).sign(attempt)), two_hundred)


@pytest.mark.parametrize("stored", STORED)
def test_a_stored_fingerprint_still_knows_its_copy(stored):
    earlier = [b64decode(STORED[stored]), bytes(fingerprint(scrawl(2)))]
    assert is_replay(fingerprint(moved(slowed(scrawl(1), 2), degrees=20)), earlier)
    assert is_replay(earlier[0], earlier)
    assert not any(is_replay(fingerprint(token), earlier) for token in scrawls(1, first=1))


def test_nothing_to_compare_is_no_replay():
    dot, own = fingerprint(Token([1], [1], [0])), fingerprint(scrawl(1))
    assert not is_replay(own, [])
    assert not is_replay(own, [dot]) and not is_replay(dot, [own]) and not is_replay(dot, [dot])
    assert not is_replay(own, [b"", b"\x03 from a later release"])


def test_a_token_whose_clock_stands_still_has_a_fingerprint():
    first, second = (fingerprint(slowed(token, 0)) for token in scrawls(1, 2))
    assert is_replay(first, [first]) and not is_replay(first, [second])


@pytest.mark.parametrize("stored", STORED)
def test_a_damaged_mark_is_passed_over_and_the_others_still_count(stored):
    whole, fresh = b64decode(STORED[stored]), fingerprint(scrawl(7))
    damaged = [whole[:-1], whole + b"0", whole[:1], b""]
    assert not is_replay(fresh, damaged)
    assert is_replay(fresh, [*damaged, bytes(fresh)])
    for each in damaged:
        with pytest.raises(InputError, match="damaged"):
            is_replay(each, [whole])


@pytest.fixture(scope="module")
def writers(task2):
    firsts = sorted(task2.parent.glob("Task?/U*S1.TXT"))
    return [
        [read_token(first.with_name(first.name.replace("S1.", f"S{n}."))) for n in range(1, 21)]
        for first in firsts
    ]


@pytest.mark.parametrize(
    "manner",
    [
        lambda token: token,
        with_two_dots,
        lambda token: picked(token, np.arange(token.strokes()[:2][-1].stop)),
        lambda token: resampled(slowed(token, 8), 100),
    ],
    ids=["as written", "two dots", "two strokes", "slow"],
)
def test_no_real_signature_comes_near_another(writers, manner):
    for tokens in writers:
        prints = [fingerprint(manner(token)) for token in tokens]
        nearest = min(difference(each, prints[:i]) for i, each in enumerate(prints))
        assert nearest > 1.25 * MAX_DIFFERENCE


@pytest.mark.parametrize("name", PAUSES)
def test_no_change_to_its_pauses_hides_a_real_copy(writers, name):
    for tokens in writers:
        # One file has a lift unmarked, across which resampling would draw new ink.
        token = next(k for k in tokens if np.diff(k.t)[~k.stroke_start[1:]].max() < 1000)
        assert is_replay(fingerprint(PAUSES[name](token)), [*map(fingerprint, tokens)])
