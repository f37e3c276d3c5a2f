"""Unmodified commands, through real libusb, on a virtual pad that umockdev puts on the bus."""

import json
import shutil
import signal
import stat
import sys
from subprocess import PIPE

import pytest

from paraph.pad.checkup_file import read_checkup
from paraph.pad.decoding import decode_recording
from paraph.pad.profiles import all_profiles
from paraph.signature.synthetic import SyntheticSigner
from paraph.v1 import terminal_pb2 as api
from paraph.v1.common_pb2 import OUTCOME_ACCEPTED
from support.daemon import Terminal, eventually, refused
from support.pads import scribble
from support.umockdev import MockedPort


@pytest.fixture
def port():
    port = MockedPort("wacom-stu-540")
    yield port
    port.close()


@pytest.fixture
def paraph(port, tmp_path):
    started = []

    def start(*arguments, prefix=()):
        command = [sys.executable, "-m", "paraph", "--dir", tmp_path / "t", *arguments]
        started.append(port.popen([*prefix, *command], stdin=PIPE, stdout=PIPE, stderr=PIPE))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


def write(port, token):
    port.virtual.play(token)
    port.virtual.backend.counter.invite()


def test_pad_list(port, paraph):
    assert "No known pad" in paraph("pad", "list").communicate()[0]
    port.plug()
    [found] = json.loads(paraph("pad", "list", "--json").communicate()[0])["pads"]
    assert found == {
        "port": "1-1",
        "usb_id": "056a:00a8",
        "serial": "VIRTUAL",
        "profiles": ["wacom-stu-540"],
        "problem": None,
    }


def test_pad_record(port, paraph, tmp_path):
    port.plug()
    # A test run started in the background would pass on its deafness to Ctrl-C.
    interruptible = ("env", "--default-signal=INT")
    recorder = paraph("pad", "record", path := tmp_path / "pen.hid", prefix=interruptible)
    assert "Recording" in recorder.stderr.readline()
    write(port, scribble())
    eventually(lambda: path.read_text().count("E:") > 153)
    recorder.send_signal(signal.SIGINT)
    assert recorder.wait() == 0 and stat.S_IMODE(path.stat().st_mode) == 0o600
    assert len(decode_recording(path, all_profiles()).strokes()) == 4  # the last is on OK
    assert "exists" in paraph("pad", "record", path).communicate()[1]


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_a_recording_is_flushed(port, paraph, tmp_path):
    port.plug()
    trace = ["strace", "-fy", "--seccomp-bpf", "-e", "trace=fsync", "-o", tmp_path / "calls"]
    assert paraph("pad", "record", tmp_path / "pen.hid", "--seconds", "1", prefix=trace).wait() == 0
    assert f"<{tmp_path}/pen.hid>" in (tmp_path / "calls").read_text()


def test_pad_test_reports_a_drawing_that_is_not_what_it_asked_for(port, paraph, tmp_path):
    port.plug()
    checkup = paraph("pad", "test", "--json", tmp_path / "pad.json")
    for line in checkup.stderr:
        if "[y/n]" in line:
            print("y", file=checkup.stdin, flush=True)
        elif line.startswith(("Draw", "Scribble")):
            write(port, scribble(0.3))
    passed = {each["check"]: each["passed"] for each in json.load(checkup.stdout)["checks"]}
    assert passed["strokes"] and passed["wipe"] and not passed["range and orientation"]
    assert checkup.wait() == 1
    saved = read_checkup(tmp_path / "pad.json")
    assert saved.usb[0]["interfaces"][0]["endpoints"][0]["bEndpointAddress"] == 0x81
    assert saved.surface.screen == (800, 480) and saved.pen.lengths[17] > 100


def outcome(port, events, tokens):
    """Write the next token each time the daemon says that it is waiting for one."""
    for event in events:
        if event.HasField("result"):
            return event.result
        if event.progress.stage == api.STAGE_WAITING:
            write(port, tokens.pop(0))
    raise AssertionError("no result came")


def test_the_daemon_verifies_across_unplugging_and_replugging(port, tmp_path):
    signer = SyntheticSigner(7)
    request = api.VerifyRequest(subject="c1", text="Withdraw 20 €", require_display=True)
    terminal = Terminal(tmp_path / "t").init(virtual=False)

    def verify(token):
        result = outcome(port, terminal.teller.Verify(request), [token])
        assert result.text_displayed
        return result.outcome

    def replug():
        eventually(lambda: not terminal.status().pad.connected)
        port.plug()
        eventually(lambda: "RSA" in terminal.status().pad.detail)

    with terminal.start(env=port.environment):
        assert "plug it in" in terminal.status().pad.detail
        replug()
        enrolling = terminal.manager.Enroll(api.EnrollRequest(subject="c1"))
        assert outcome(port, enrolling, [signer.sign(attempt) for attempt in range(5)]).enrolled
        assert verify(signer.sign(5)) == OUTCOME_ACCEPTED

        with refused("UNAVAILABLE", saying="unplugged"):
            for event in terminal.teller.Verify(request):
                if event.progress.stage == api.STAGE_WAITING:
                    port.virtual.pen(0.5, 0.5, 0.5, True, 0)
                else:
                    port.unplug()
        replug()
        assert verify(signer.sign(6)) == OUTCOME_ACCEPTED

        port.silence_udev()
        port.unplug()
        replug()
        assert verify(signer.forge(0)) != OUTCOME_ACCEPTED
        assert verify(signer.sign(7)) == OUTCOME_ACCEPTED
