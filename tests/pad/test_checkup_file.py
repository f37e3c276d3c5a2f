"""To make a test of an owner's file from `pad test`, put it in `checkups/`."""

import errno
import threading
from contextlib import closing
from pathlib import Path

import pytest

from paraph.errors import InputError
from paraph.pad.checkup_file import read_checkup, run_checkup
from paraph.pad.errors import NoPad
from paraph.pad.pad import Pad, Prompt
from paraph.pad.profiles import load_profile
from paraph.pad.virtual import virtual_pad
from paraph.pad.virtual.imitation import imitate
from support.pads import scribble

SAVED = sorted(Path(__file__).with_name("checkups").glob("*.json"))


def checked(path, name, prepare=lambda virtual: None):
    """The file of an owner who scribbles whatever is asked."""
    profile = load_profile(name)
    virtual = virtual_pad(profile)
    prepare(virtual)

    def scribbles(instruction):
        if instruction.startswith(("Draw", "Scribble")):
            virtual.play(scribble(0.3))

    result = run_checkup(profile, virtual.backend, None, scribbles, lambda question: True)
    path.write_bytes(result.encode())
    return read_checkup(path)


def sign_on_imitation(checkup):
    virtual = imitate(checkup)
    with closing(Pad(checkup.profile, backend=virtual.backend)) as pad:
        virtual.play(scribble())
        token = pad.capture(Prompt(), cancel=threading.Event(), timeout_s=30).token
        assert len(token.strokes()) == 3
        return pad.surface()


@pytest.mark.parametrize("path", SAVED, ids=lambda path: path.stem)
def test_a_saved_pad_connects_and_signs(path):
    checkup = read_checkup(path)
    surface = sign_on_imitation(checkup)
    assert checkup.surface in (None, surface)


def test_a_pad_unlike_its_profile_is_imitated(tmp_path):
    def older_and_smaller(virtual):
        del virtual.device.features[0x2A]
        capability = bytes.fromhex("09 2710 1770 01ff 0280 01e0")
        virtual.device.imitate(b"", {0x09: capability, 0x1A: b"\x1a\x01"})
        virtual.device.features[0x1A] = 17
        virtual.backend.counter.layout.__init__(640, 480)

    checkup = checked(tmp_path / "pad.json", "wacom-stu-520", older_and_smaller)
    assert checkup.surface.screen == (640, 480) and checkup.usb[0]["id"] == "056a:00a3"
    assert checkup.seconds.keys() == {"connection", "slowest prompt"}
    assert sign_on_imitation(checkup) == checkup.surface


def test_a_failure_to_connect_is_saved_and_happens_again(tmp_path):
    def stalling(virtual):
        virtual.backend.failing[0x21, 0x09, 0x032D] = errno.EPIPE

    checkup = checked(tmp_path / "pad.json", "wacom-stu-540", stalling)
    [check] = checkup.checks
    [failed] = [each for each in checkup.control if each.failures]
    assert "'connection'" in check.detail and checkup.surface is None
    assert (failed.setup, list(failed.failures)) == ("21 09 032d", ["EPIPE"])
    with pytest.raises(NoPad) as again:
        sign_on_imitation(checkup)
    assert str(again.value) in check.detail


def test_the_file_holds_no_pen_report_and_no_serial_number(tmp_path):
    reports = []

    def overheard(virtual):
        sense = virtual.device.sense
        virtual.device.sense = lambda pen: reports.extend(sent := sense(pen)) or sent

    checkup = checked(path := tmp_path / "pad.json", "hid-pen", overheard)
    text = path.read_text()
    assert sum(checkup.pen.lengths.values()) == len(reports) > 100 and len(text) < 5000
    assert not any(report[2:].hex() in text for report in reports)
    assert "VIRTUAL" not in text and "VIRTUAL".encode("utf-16-le").hex() not in text


def test_another_format_is_refused(tmp_path):
    (path := tmp_path / "pad.json").write_text(
        SAVED[0].read_text().replace('"format": 1', '"format": 2', 1)
    )
    with pytest.raises(InputError, match="format"):
        read_checkup(path)
