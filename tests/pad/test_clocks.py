import threading
import time

import numpy as np
import pytest

from paraph import Token
from paraph.pad.surface import Surface
from paraph.portable.sample import ABSENT, AWAY, DOWN
from support.pads import scribble


@pytest.mark.parametrize("lift_ms", [27_700, 40_000, 70_000])
def test_the_pads_clock_survives_long_pauses_and_wrapping(rig, lift_ms):
    played = scribble(lift_ms=lift_ms)
    assert np.array_equal(rig().sign(played).token.t, played.t)


def test_repeated_and_backward_timestamps_pass_through(rig):
    given = scribble()
    t = given.t.copy()
    t[10], t[20] = t[9], t[19] - 25
    assert np.array_equal(rig().sign(Token(given.x, given.y, t)).token.t, t)


def test_a_long_pause_does_not_split_a_file_played_on_a_pad_with_no_buttons(rig):
    assert len(rig("topaz-siglite-lcd-4x3").sign(scribble(lift_ms=28_000)).token.strokes()) == 3


def test_a_pause_ends_live_input(rig):
    pad = rig("hid-pen")

    def write():
        pad.touch((0.1, 0.1), (0.2, 0.2))
        pad.touch((0.3, 0.1), (0.4, 0.2))

    assert len(pad.capture(on_ready=write).token.strokes()) == 2


@pytest.mark.parametrize("nominal_hz", [377, None, 120])
@pytest.mark.parametrize("burst_ms", [8, 16, 50])
def test_an_even_clock_is_rebuilt_from_bursts_even_if_the_profiles_rate_is_wrong(
    nominal_hz, burst_ms
):
    made = np.arange(900) * 1000 / 377
    made[400:] += 333
    late = np.random.default_rng(1).exponential(1.5, 900)
    arrived = np.maximum.accumulate(np.ceil(made / burst_ms) * burst_ms + late)
    surface = Surface(
        x_range=(0, 9), y_range=(0, 9), mm_per_unit=(1, 1), steady=True, rate_hz=nominal_hz
    )
    token, _ = surface.token([n for at in arrived for n in (1, 1, 0, DOWN, ABSENT, ABSENT, at)])
    assert np.ptp(np.diff(token.t[:400])) < 1e-6
    assert np.abs(token.t - made).max() < 8


@pytest.mark.parametrize(("steady", "rate_hz"), [(True, 200), (True, None), (False, None)])
@pytest.mark.parametrize(("stall_ms", "away_ms"), [(150, 0), (600, 0), (1200, 0), (900, 400)])
def test_a_host_that_stalls_does_not_warp_the_signatures_time(steady, rate_hz, stall_ms, away_ms):
    made, states = np.arange(500) * 5.0, np.full(500, DOWN)
    if away_ms:
        made[171:] += away_ms
        states[170] = AWAY
    arrived = made.copy()
    for at in range(140, 500):  # the backlog is read at 0.1 ms a report
        arrived[at] = max(made[at], 700 + stall_ms, arrived[at - 1] + 0.1)
    surface = Surface(
        x_range=(0, 9), y_range=(0, 9), mm_per_unit=(1, 1), steady=steady, rate_hz=rate_hz
    )
    rows = [(1, 1, 0, state, ABSENT, ABSENT, at) for state, at in zip(states, arrived, strict=True)]
    token, _ = surface.token(np.ravel(rows))
    assert np.abs(token.t - made[states == DOWN]).max() < 5


@pytest.mark.parametrize(
    ("name", "lost"), [("wacom-stu-540", 3), ("wacom-stu-520", 6), ("wacom-dtu-1031", 3)]
)
def test_gaps_in_sequence_numbers_are_counted_and_keep_their_time(rig, name, lost):
    pad = rig(name)
    sense, sent = pad.virtual.device.sense, []

    def lossy(pen):
        sent.extend(reports := sense(pen))
        return [] if len(sent) in (20, 21, 40) else reports

    pad.virtual.device.sense = lossy
    capture = pad.sign(scribble(strokes=1))
    assert capture.lost_reports == lost
    assert capture.token.t[-1] == pytest.approx(1490, abs=6)


def test_no_report_is_lost_at_400_hz_while_the_daemon_is_busy(rig):
    """Either a blocked caller or a spinning thread would overflow the pad, were reads to wait."""
    pad, done = rig(), threading.Event()

    def spin():
        while not done.is_set():
            sum(range(200))

    def block_once(x, y, starts_stroke):
        if starts_stroke:
            time.sleep(0.5)

    spinner = threading.Thread(target=spin)
    played = scribble(1.2, strokes=1, rate_hz=400)
    try:
        capture = pad.sign(played, paced=True, on_ready=spinner.start, on_ink=block_once)
    finally:
        done.set()
    assert (len(capture.token), capture.lost_reports) == (len(played), 0)
