"""A near miss and one more signature in the same request. Signatures are synthetic."""

import pytest

from paraph import Token, write_token
from paraph.cli._output import plain
from paraph.signature.codec import decode_token, encode_token
from paraph.v1 import terminal_pb2 as api
from support.borderline import near_miss
from support.daemon import eventually, forged, genuine, refused

DOT = encode_token(Token([0, 0.1], [0, 0.1], [0, 10]))


@pytest.fixture(scope="module")
def doubtful(terminal):
    terminal.enrol("probe")
    return near_miss(terminal, "probe")


def both(terminal, subject, *tokens, **request):
    counter = terminal.counter("teller")
    events = counter.terminal.Verify(api.VerifyRequest(subject=subject, max_prompts=2, **request))
    return plain(counter.follow(events, tokens, quiet=True))["outcome"]


def outcomes(terminal, subject):
    return [each.entry.outcome for each in terminal.audit(subject=subject)][1:]


def test_a_good_second_signature_settles_it(terminal, enrolled, doubtful, tmp_path):
    files = [tmp_path / "1.csv", tmp_path / "2.csv"]
    for token, file in zip((doubtful, genuine(5)), files, strict=True):
        write_token(decode_token(token), file)
    words = ["verify", "--from", files[0], "--from", files[1], enrolled, "--request-id", "two"]
    assert terminal.json(*words)["verdict"] == terminal.json(*words)["verdict"] == "accepted"
    assert outcomes(terminal, enrolled) == ["inconclusive", "accepted"]
    assert (
        terminal.template(enrolled).failures == terminal.template(enrolled).adapted_references == 0
    )
    assert terminal.verdict(enrolled, doubtful) == "replay"


def test_each_failure_counts_and_a_copy_of_the_first_is_a_replay(terminal, enrolled, doubtful):
    assert both(terminal, enrolled, doubtful, doubtful) == "replay"
    assert terminal.template(enrolled).failures == 2


def test_a_rejection_gets_no_second_chance(terminal, enrolled):
    assert both(terminal, enrolled, forged(0), genuine(5)) == "rejected"
    assert outcomes(terminal, enrolled) == ["rejected"]


def test_nor_does_the_failure_that_locks(terminal, enrolled, doubtful):
    for attempt in range(4):
        terminal.verify(enrolled, forged(attempt))
    assert both(terminal, enrolled, doubtful, genuine(5)) == "inconclusive"
    assert terminal.template(enrolled).locked_for_s


def test_the_first_stands_after_a_poor_second(terminal, enrolled, doubtful):
    for _ in range(2):
        assert both(terminal, enrolled, doubtful, DOT, request_id="poor") == "inconclusive"
    assert terminal.template(enrolled).failures == 1


def test_a_repeat_is_not_answered_until_it_is_settled(terminal, enrolled, doubtful):
    counter = terminal.counter("teller")
    request = api.VerifyRequest(subject=enrolled, max_prompts=2, request_id="open")
    events = counter.terminal.Verify(request)
    next(events)
    counter.virtual.Play(api.PlayRequest(token=doubtful))
    assert next(event for event in events if event.progress.note)
    with refused("RESOURCE_EXHAUSTED", "pad-busy"):
        list(counter.terminal.Verify(request))
    events.cancel()
    eventually(lambda: not terminal.status().pad.busy)
    assert both(terminal, enrolled, request_id="open") == "inconclusive"
    assert terminal.template(enrolled).failures == 1
