"""`paraph hub duplicates`, on a real hub that a terminal has enrolled customers with."""

import pytest

from paraph.hub.workflows import duplicates as search
from paraph.v1.identification_pb2 import FindDuplicatesRequest
from paraph.v1.identification_pb2_grpc import IdentificationServiceStub
from support.daemon import Hub, Terminal, genuine, refused


def enrol(terminal, subject, signer, first=0):
    terminal.enrol(subject, [genuine(first + attempt, signer) for attempt in range(5)])
    terminal.sync()


def pairs(hub, *words):
    return [tuple(pair.values()) for pair in hub.json("hub", "duplicates", *words)["pairs"]]


@pytest.fixture(scope="module")
def bank(tmp_path_factory):
    root = tmp_path_factory.mktemp("bank")
    with Hub(root / "hub").init().start() as hub, Terminal(root / "desk").init() as terminal:
        assert hub.json("hub", "duplicates") == {"pairs": [], "searched": 0, "unreadable": 0}
        terminal.join(hub).start()
        for subject, signer, first in (("c", 7, 0), ("b", 8, 0), ("a", 7, 5), ("d", 9, 0)):
            enrol(terminal, subject, signer, first)
        yield hub, terminal


def test_one_signature_under_two_customers_is_found_and_the_search_audited(bank):
    hub, _ = bank
    assert hub.json("hub", "duplicates") == {
        "pairs": [{"subject": "a", "other_subject": "c"}],
        "searched": 4,
        "unreadable": 0,
    }
    assert pairs(hub, "b") == []
    assert hub.run("hub", "duplicates", "c").startswith("c  a\n")
    entries = [each.entry for each in hub.audit() if each.entry.action == "duplicates"][-3:]
    assert [(entry.subject, entry.detail) for entry in entries] == [
        ("", "4 searched, 1 found"),
        ("b", "1 searched, 0 found"),
        ("c", "1 searched, 1 found"),
    ]
    assert all(entry.actor.startswith("manager:") for entry in entries)


def test_the_index_follows_enrolment_and_erasure(bank):
    hub, terminal = bank
    assert pairs(hub, "d") == []
    enrol(terminal, "e", 9, first=5)
    assert pairs(hub, "d") == [("d", "e")]
    hub.run("hub", "erase", "e")
    assert pairs(hub, "d") == [] and pairs(hub) == [("a", "c")]
    erased = hub.cli("hub", "duplicates", "e")
    assert erased.status == 2 and "erased" in erased.err


def test_a_hand_added_as_another_way_of_signing_is_found(bank):
    hub, terminal = bank
    terminal.enrol("b", [genuine(5 + attempt, 9) for attempt in range(5)], another_way=True)
    terminal.sync()
    assert sorted(pairs(hub)) == [("a", "c"), ("b", "d")] and pairs(hub, "d") == [("d", "b")]
    terminal.run("template", "delete", "b", "--way", terminal.template("b").ways[0].id)
    terminal.sync()
    assert pairs(hub) == [("a", "c")]


def test_bad_requests_are_refused(bank):
    find = IdentificationServiceStub(bank[0].channel()).FindDuplicates
    with refused("NOT_FOUND"):
        find(FindDuplicatesRequest(subject="nobody"))
    with refused("INVALID_ARGUMENT"):
        find(FindDuplicatesRequest(page_token="next"))


def test_short_pages_give_the_same_answer_with_the_hub_stopped(bank, monkeypatch):
    hub, _ = bank
    monkeypatch.setattr(search, "PAGE_S", 0)
    hub.stop()
    try:
        assert pairs(hub) == [("a", "c")] and pairs(hub, "c") == [("c", "a")]
    finally:
        hub.start()
