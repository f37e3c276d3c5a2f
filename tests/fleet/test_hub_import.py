"""`paraph import` on a hub's folder. Signatures are synthetic."""

import json

import pytest

from paraph.formats import write_token
from paraph.signature.codec import decode_token, encode_token
from paraph.v1.operations_pb2 import ImportSubjectsRequest
from paraph.v1.operations_pb2_grpc import OperationsServiceStub
from paraph.v1.terminal_pb2 import ImportTemplateRequest
from paraph.workers import WORTH_WORKERS
from support.daemon import genuine
from support.ink import scribble
from support.rounds import HubEnd


def folder_of(root, **subjects):
    for subject, tokens in subjects.items():
        (root / subject).mkdir(parents=True)
        for number, token in enumerate(tokens):
            write_token(decode_token(token), root / subject / f"{number}.csv")
    return root


def hand(signer=7, count=5, start=0):
    return [genuine(start + attempt, signer) for attempt in range(count)]


@pytest.fixture(scope="module")
def site(shared_fleet):
    hub = shared_fleet.hub().init().start()
    return hub, *shared_fleet.linked(hub, "north")


def test_imported_customers_verify_and_leave_evidence(site, tmp_path):
    hub, north = site
    root = folder_of(tmp_path / "in", whole=hand(), few=hand(count=2))
    assert hub.json("import", root, "--dry-run")["imported"] == ["few", "whole"]
    assert hub.cli("hub", "show", "whole").status == 2
    assert hub.json("import", root, "--consent", "form 7")["growing"] == ["few"]
    assert north.sync().verdict("whole", genuine(5)) == "accepted"
    assert north.json("template", "show", "few")["state"] == "growing"

    options = "--subject", "whole", "--out", tmp_path / "out"
    record = hub.json("evidence", "export", *options)["files"][0]
    (tmp_path / "key").write_text(hub.evidence_key)
    options = "--ca", hub.folder / "ca.pem", "--key", tmp_path / "key", "--out", tmp_path / "open"
    assert hub.json("evidence", "open", record, *options)["text"] == "form 7"
    hub.run("audit", "verify")


def test_a_second_run_repeats_nothing_and_brings_back_nobody(site, tmp_path):
    hub, north = site
    root = folder_of(tmp_path / "in", stays=hand(), leaves=hand())
    hub.run("import", root)
    enrolment = hub.json("hub", "show", "stays")["enrolment"]
    hub.run("hub", "erase", "leaves")
    folder_of(root, late=hand())
    again = json.loads(hub.cli("import", root, "--replace", "--json").out)
    assert (again["imported"], again["earlier"]) == (["late", "stays"], 1)
    assert "erased" in again["refused"][0]["reason"]
    assert hub.json("hub", "show", "stays")["enrolment"] == enrolment

    hub.run("hub", "scope", "stays", "north")
    other = folder_of(tmp_path / "other", stays=hand(start=10))
    assert "already enrolled" in hub.cli("import", other).out
    hub.run("import", other, "--replace")
    assert hub.json("hub", "show", "stays")["branches"] == ["north"]
    assert north.sync().verdict("stays", genuine(0)) == "replay"


def test_the_hub_refuses_what_a_terminal_refuses(site):
    hub, north = site
    dot = encode_token(scribble(1, points=5))
    cases = [
        hand(),
        hand(count=3),
        hand(count=1),
        [*hand(count=4), genuine(0, 8)],
        [*hand(count=2), genuine(0, 8)],
        [*hand(count=3), *hand(8, 3)],
        [*hand(count=4), genuine(0)],
        [*hand(count=4), dot],
        [genuine(0, signer) for signer in range(5)],
    ]
    batch = [ImportTemplateRequest(subject="x", tokens=each, dry_run=True) for each in cases]
    at_hub = OperationsServiceStub(hub.channel()).ImportSubjects(
        ImportSubjectsRequest(subjects=batch)
    )
    refusals = [bool(north.manager.ImportTemplate(each).result.refusal) for each in batch]
    assert [bool(each.refusal) for each in at_hub.subjects] == refusals
    assert 3 <= sum(refusals) < len(cases) - 2


@pytest.mark.parametrize(
    ("key", "saying"), [("require_specimen", "card"), ("require_notice", "--consent")]
)
def test_a_branchs_requirements_hold(site, tmp_path, key, saying):
    site[0].run("hub", "set", f"{key}=true", "--branch", "north")
    said = site[0].cli("import", folder_of(tmp_path, refused=hand())).err
    site[0].run("hub", "set", "--roll-back", "--branch", "north")
    assert saying in said


def test_many_are_spread_over_workers_and_keep_their_order(fleet):
    subjects = {f"c{n}": hand(count=3) for n in range(WORTH_WORKERS)}
    subjects["c5"] = [genuine(0, signer) for signer in range(3)]
    subjects["extra"] = hand(count=3)
    root = folder_of(fleet.folder / "in", **subjects)
    summary = json.loads(fleet.hub().init().cli("import", root, "--json").out)
    assert summary["imported"] == [name for name in subjects if name != "c5"]
    assert [each["subject"] for each in summary["refused"]] == ["c5"]


def test_one_subject_twice_in_a_batch_is_enrolled_once(tmp_path):
    hub = HubEnd(tmp_path / "hub")
    twice = [{"subject": "c", "tokens": hand(signer)} for signer in (7, 8)]
    first, second = hub.call("ImportSubjects", subjects=twice).subjects
    assert (first.refusal, hub.record("c").held) == ("", [])
    assert "already enrolled" in second.refusal
