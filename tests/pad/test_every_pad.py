"""One suite for every shipped profile, through pyusb and a virtual pad."""

import threading

import numpy as np
import pytest

import paraph
from paraph import Token
from paraph.pad.errors import CannotDisplay, CaptureCancelled, CaptureTimeout, NoPad
from paraph.pad.pad import Outcome, Prompt
from paraph.pad.profiles import all_profiles
from support.daemon import eventually
from support.pads import scribble

FAMILIES = [
    "wacom-stu-540",
    "wacom-stu-520",
    "topaz-siglite-lcd-4x3",
    "hid-pen",
    "wacom-dtu-1031",
]


@pytest.fixture(params=all_profiles(), ids=lambda profile: profile.name)
def each(request, rig):
    return rig(request.param)


def test_a_signature_keeps_its_shape_size_and_timing(each):
    played, ink = scribble(), []
    token, _, lost = each.sign(played, on_ink=lambda *point: ink.append(point))
    numbered = ("430", "500", "520", "530", "540", "1031")
    assert each.pad.counts_losses == each.profile.name.endswith(numbered)
    assert (len(token.strokes()), lost) == (3, 0)
    assert token.pen_down.all()
    assert token.t[-1] == pytest.approx(played.t[-1], abs=20)
    for got, given in ((token.x, played.x), (token.y, played.y)):
        error = got - np.interp(token.t, played.t, given)
        assert np.median(np.abs(error - np.median(error))) < 0.2
    if each.profile.name.startswith("topaz"):
        assert token.pressure is None
    else:
        assert token.pressure.max() == pytest.approx(0.8, abs=0.01)
    assert len(ink) == len(token) and sum(start for _, _, start in ink) == 3
    assert all(0 < x < 1 and 0 < y < 1 for x, y, _ in ink)


def test_queued_signatures_come_in_order_and_whole(each):
    for strokes in (1, 2, 4):
        each.virtual.play(scribble(0.6, strokes))
    assert each.virtual.queued == 3
    assert [len(each.capture().token.strokes()) for _ in range(2)] == [1, 2]
    each.virtual.discard()
    with pytest.raises(CaptureTimeout, match="start again"):
        each.capture(timeout_s=0.02)


def test_text_counts_as_displayed_only_where_it_was_drawn(each):
    draws = each.profile.screen is not None
    assert each.sign(prompt=Prompt("Withdraw 20 €")).text_displayed == draws
    insisting = Prompt("Withdraw 20 €", require_display=True)
    if draws:
        assert each.sign(prompt=insisting).text_displayed
    else:
        with pytest.raises(CannotDisplay, match="pad with a screen"):
            each.capture(insisting)


def test_cancelling_and_unplugging_leave_a_working_pad(each):
    cancel = threading.Event()
    with pytest.raises(CaptureCancelled):
        each.sign(cancel=cancel, on_ink=lambda *_: cancel.set())
    each.pad.finish(Outcome.CANCELLED)
    with pytest.raises(NoPad, match="unplugged"):
        each.sign(scribble(5), paced=True, on_ink=lambda *_: each.virtual.unplug())
    each.pad.finish(None)
    assert not each.pad.status().connected
    each.virtual.plug()
    assert len(each.sign().token.strokes()) == 3
    assert each.pad.status().connected


@pytest.mark.parametrize("name", [each.name for each in all_profiles() if each.screen])
def test_ink_and_text_are_wiped(rig, name):
    pad = rig(name)
    pad.settle()
    idle = pad.pixels()
    pad.sign(prompt=Prompt("Withdraw 20 €"))
    assert not np.array_equal(pad.pixels(), idle)
    pad.pad.finish(None)
    eventually(lambda: np.array_equal(pad.pixels(), idle))


@pytest.mark.parametrize("name", FAMILIES)
def test_hover_between_strokes_is_kept_and_constant_pressure_is_none(rig, name):
    given = scribble(strokes=1)
    down = np.ones(len(given), bool)
    down[:10] = down[70:90] = down[-10:] = False
    token = rig(name).sign(Token(given.x, given.y, given.t, down)).token
    assert token.pen_down[0] and token.pen_down[-1] and len(token.strokes()) == 2
    assert np.ptp(token.t[~token.pen_down]) == pytest.approx(190, abs=15)
    assert token.t[-1] == pytest.approx(1290, abs=15)
    assert token.pressure is None


@pytest.mark.parametrize("name", FAMILIES)
def test_svc2004_verdicts_are_close_to_the_librarys(rig, task2, name):
    pad, agreed = rig(name), []
    for writer in (3, 12, 21, 34):
        tokens = [
            paraph.read_token(task2 / f"U{writer}S{number}.TXT")
            for number in (1, 2, 3, 4, 5, 6, 7, 8, 11, 12, 21, 22, 27, 33, 39)
        ]
        captured = [pad.sign(token).token for token in tokens]
        if captured[0].pressure is None:
            tokens = [Token(t.x, t.y, t.t, stroke_start=t.stroke_start) for t in tokens]
        direct, through = (paraph.build_template(each[:5]) for each in (tokens, captured))
        agreed += [
            paraph.match(direct, token).verdict == paraph.match(through, played).verdict
            for token, played in zip(tokens[5:], captured[5:], strict=True)
        ]
    assert np.mean(agreed) >= 0.9
