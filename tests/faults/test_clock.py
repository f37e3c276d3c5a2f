"""A wall clock that is absurd, or jumps, under libfaketime."""

import os
import time
from pathlib import Path

import pytest

from paraph.store.clock import Clock
from support.daemon import forged, genuine


@pytest.fixture
def clock(tmp_path):
    """Sets the wall time of a daemon that was started with `clock.env`."""
    libraries = sorted(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"))
    if not libraries:
        pytest.skip("needs libfaketime")
    setting = tmp_path / "faketime"

    def set_year(year):
        draft = setting.with_suffix(".new")
        draft.write_text(f"@{year}-01-02 00:00:00\n")
        draft.replace(setting)

    set_year.env = {
        "LD_PRELOAD": str(libraries[0]),
        "FAKETIME_TIMESTAMP_FILE": str(setting),
        "FAKETIME_NO_CACHE": "1",
        "FAKETIME_DONT_FAKE_MONOTONIC": "1",
        "NO_FAKE_STAT": "1",
    }
    return set_year


@pytest.mark.parametrize(("boot", "jump"), [(1970, 2099), (2099, 1970)])
def test_verification_works_lockouts_hold_and_records_are_flagged(terminal, clock, boot, jump):
    clock(boot)
    assert terminal.start(env=clock.env).verdict("bob", genuine(5)) == "accepted"
    for attempt in range(5):
        assert terminal.verdict("alice", forged(attempt)) == "rejected"
    clock(jump)
    assert terminal.verdict("alice", genuine(5)) == "locked"
    assert terminal.verdict("bob", genuine(6)) == "accepted"
    assert not terminal.status().clock_trusted

    assert terminal.stop(kill=True).start().verdict("alice", genuine(5)) == "locked"
    assert 0 < terminal.template("alice").locked_for_s <= 60
    moments = [each.entry.at for each in terminal.audit(subject="bob")][1:]
    assert [time.gmtime(at.unix_ms / 1000).tm_year for at in moments] == [boot, jump]
    assert not any(at.trusted for at in moments)
    running = [each.entry.at.running_ms for each in terminal.audit()]
    assert running == sorted(running)
    assert terminal.json("audit", "verify")["whole"]


def test_a_crash_keeps_the_part_of_a_lockout_that_was_served_before_the_last_try(terminal):
    terminal.start()
    for attempt in range(5):
        terminal.verify("alice", forged(attempt))
    time.sleep(2)
    left_s = terminal.verify("alice", genuine(5)).retry_after_s
    assert 0 < terminal.stop(kill=True).start().template("alice").locked_for_s <= left_s <= 58


@pytest.mark.parametrize("jump_s", [-3600, 60, 3600, 10**9])
def test_a_synchronised_clock_is_trusted_until_it_jumps(tmp_path, jump_s):
    marker, wall_s = tmp_path / "synchronized", 2e9
    marker.touch()
    os.utime(marker, (wall_s, wall_s))
    watched, unwatched = (Clock(lambda: 50.0, lambda: wall_s, marker) for _ in range(2))
    assert watched.moment().trusted
    os.utime(marker, (wall_s + 1, wall_s + 1))  # synchronised again, while nobody looked
    wall_s += jump_s
    assert not watched.moment().trusted
    assert not unwatched.moment().trusted
    os.utime(marker, (wall_s, wall_s))
    assert watched.moment().trusted
