"""Callers, customers and second daemons that behave badly."""

import signal
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest

from paraph import Token
from paraph.signature.codec import encode_token
from paraph.v1 import terminal_pb2 as api
from support.daemon import eventually, forged, genuine, refused
from support.forked import Hub, Terminal


def outcomes(terminal, subject):
    return [e.entry.outcome for e in terminal.audit(subject=subject) if e.entry.action == "verify"]


def signing(terminal, events, token):
    """Leaves the customer's pen on the pad."""
    assert next(events).progress.stage == api.STAGE_WAITING
    terminal.counter().virtual.Play(api.PlayRequest(token=token, paced=True))
    assert next(events).progress.stage == api.STAGE_SIGNING
    return events


def scribble(seconds):
    t = np.arange(0, seconds * 1000, 10.0)
    return encode_token(Token(20 * np.sin(t / 99), 9 * np.cos(t / 77), t))


@pytest.fixture
def client(terminal):
    """`paraph verify`, in a process that can be killed or frozen, once the prompt is up."""
    terminal.start()
    command = [sys.executable, "-m", "paraph", "--dir", terminal.folder, "verify", "alice"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert "waiting for the customer" in process.stderr.readline()
        yield process
        process.kill()


def test_a_client_that_vanishes_frees_the_pad_and_costs_the_customer_nothing(terminal, client):
    client.kill()
    eventually(lambda: not terminal.status().pad.busy)
    assert outcomes(terminal, "alice") == ["capture-cancelled"]
    assert terminal.template("alice").failures == 0
    assert terminal.verdict("bob", genuine(5)) == "accepted"


def test_a_client_that_never_reads_holds_neither_the_pad_nor_the_shutdown(terminal, client):
    client.send_signal(signal.SIGSTOP)
    terminal.counter().virtual.Play(api.PlayRequest(token=forged(0)))
    eventually(lambda: not terminal.status().pad.busy)
    assert terminal.template("alice").failures == 1
    assert terminal.verdict("bob", genuine(5)) == "accepted"
    terminal.stop()


def test_of_fifty_at_once_one_gets_the_pad_and_the_rest_are_told(terminal):
    teller = terminal.start().teller
    calls = [teller.Verify(api.VerifyRequest(subject="alice")) for _ in range(50)]

    def first_word(call):
        try:
            return api.Stage.Name(next(call).progress.stage)
        except grpc.RpcError as error:
            return error.code().name

    with ThreadPoolExecutor(50) as pool:
        words = list(pool.map(first_word, calls))
        assert all(status.pad.busy for status in pool.map(lambda _: terminal.status(), range(50)))
    assert Counter(words) == {"STAGE_WAITING": 1, "RESOURCE_EXHAUSTED": 49}
    terminal.counter().virtual.Play(api.PlayRequest(token=genuine(5)))
    list(calls[words.index("STAGE_WAITING")])
    assert outcomes(terminal, "alice") == ["accepted"]


def test_a_second_daemon_leaves_the_folder_to_the_first(terminal):
    assert "already running" in terminal.start().start_refused()
    assert terminal.run("status")
    assert terminal.verdict("alice", genuine(5)) == "accepted"


def test_a_second_daemon_does_not_share_a_port(hub, terminal, tmp_path):
    other = Hub(tmp_path / "other").init(listen=hub.address)
    assert "cannot listen" in other.start_refused()
    terminal.start().join(hub).sync().stop().configure(listen=hub.address)
    assert "cannot listen" in Terminal(terminal.folder).start_refused()


@pytest.mark.parametrize("work", ["verify", "enrol"])
def test_sigterm_mid_signature_stops_cleanly_and_counts_nothing(terminal, work):
    teller = terminal.start().teller
    if work == "verify":
        events = teller.Verify(api.VerifyRequest(subject="alice"))
    else:
        events = teller.Enroll(api.EnrollRequest(subject="carol"))
    signing(terminal, events, scribble(40))
    terminal.process.terminate()
    with refused("CANCELLED"):
        list(events)
    assert terminal.process.wait(30) == 0
    assert terminal.stop().start().status().templates == 2
    assert terminal.template("alice").failures == 0
    assert terminal.json("audit", "verify")["whole"]


def test_pulling_the_plug_mid_signature_counts_as_a_failure(terminal):
    events = terminal.start().teller.Verify(api.VerifyRequest(subject="alice"))
    signing(terminal, events, scribble(40))
    assert terminal.stop(kill=True).start().template("alice").failures == 1
    assert outcomes(terminal, "alice") == ["interrupted"]


def test_a_pen_that_never_lifts_times_out(terminal):
    teller = terminal.configure(signing_timeout_s=3).start().teller
    events = signing(terminal, teller.Verify(api.VerifyRequest(subject="alice")), scribble(40))
    with refused("DEADLINE_EXCEEDED", "capture-timeout"):
        list(events)
    assert terminal.template("alice").failures == 0
    assert terminal.verdict("alice", genuine(5)) == "accepted"
