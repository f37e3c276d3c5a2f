"""One hub as two real processes on a real PostgreSQL, with faults in either."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from paraph.v1 import terminal_pb2 as api
from paraph.v1.hub_pb2 import GetFleetRequest
from paraph.v1.terminal_pb2_grpc import TerminalServiceStub
from support.daemon import eventually, forged, free_address, genuine, refused
from support.postgres import PASSWORD
from support.staff import Person


@pytest.fixture
def pair(fleet, url):
    first = fleet.hub("first").init("--database", url, lease_days=30).start()
    second = fleet.hub("second").init(
        "--database", url, "--master-key", first.folder / "master.key"
    )
    yield first, second.start()
    for hub in (first, second):
        assert PASSWORD not in hub.log.read_text()


def enrol(terminal, subject):
    assert terminal.enrol(subject, [*map(genuine, range(3))], samples=3).enrolled


def subjects_of(terminal):
    return {each["subject"] for each in terminal.json("template", "list")}


def holder(terminal, pair):
    """The process that has its link."""
    address = eventually(lambda: (link := terminal.status().hub).connected and link.address)
    return next(hub for hub in pair if hub.address == address)


def test_a_call_erasure_or_revocation_through_one_process_reaches_the_other(fleet, pair):
    [north] = fleet.linked(pair[0], "north")
    near = holder(north, pair)
    [far] = {*pair} - {near}
    assert "lease_days = 30" in (pair[1].folder / "hub.toml").read_text()
    enrol(north, "ada")
    eventually(lambda: far.member("north")["connected"])

    relayed = TerminalServiceStub(far.channel())
    to_north = [("paraph-terminal", "north")]
    events = relayed.Verify(api.VerifyRequest(subject="ada"), metadata=to_north)
    next(events)
    events.cancel()
    eventually(lambda: not north.status().pad.busy)
    with refused("NOT_FOUND", "unknown-subject"):
        relayed.GetTemplate(api.GetTemplateRequest(subject="nobody"), metadata=to_north)
    far.run("--terminal", "north", "evidence", "export", "-o", fleet.folder / "relayed")
    north.run("evidence", "export", "-o", fleet.folder / "direct")
    [through], [direct] = ((fleet.folder / name).iterdir() for name in ("relayed", "direct"))
    assert through.read_bytes() == direct.read_bytes()

    assert far.json("hub", "erase", "ada")["confirmed"] == ["north"]
    assert subjects_of(north) == set()

    auditor = Person.issued(far, "auditor", "ida").at_hub(near)
    auditor.GetFleet(GetFleetRequest())
    far.run("hub", "revoke", "ida")
    with refused("UNAUTHENTICATED"):
        auditor.GetFleet(GetFleetRequest())
    enrol(north, "bo")
    far.run("hub", "revoke", "north")
    eventually(lambda: subjects_of(north) == set())


@pytest.mark.parametrize("fault", ["process", "database"])
def test_nothing_acknowledged_is_lost_to_a_crash_in_mid_sync(fleet, pair, postgres, fault):
    north, south = fleet.linked(pair[0], "north", "south")
    victim, enrolled, stop = holder(north, pair), [], threading.Event()
    [survivor] = {*pair} - {victim}

    def keep_enrolling():
        while not stop.is_set():
            enrol(north, name := f"c{len(enrolled)}")
            enrolled.append(name)

    with ThreadPoolExecutor() as pool:
        enrolling = pool.submit(keep_enrolling)
        try:
            eventually(lambda: len(subjects_of(south)) >= 2)
            survivor.run("hub", "erase", "c0")
            if fault == "process":
                victim.stop(kill=True)
            else:
                postgres.stop()
                try:
                    with refused("UNAVAILABLE", "database-unreachable"):
                        survivor.manager.GetFleet(GetFleetRequest())
                finally:
                    postgres.start()
            count = len(enrolled)
            eventually(lambda: len(enrolled) > count + 1)
        finally:
            stop.set()
        enrolling.result()

    eventually(lambda: subjects_of(south) == set(enrolled[1:]))
    eventually(lambda: survivor.cli("--terminal", "north", "status").status == 0)
    north.sync()
    chains = survivor.json("audit", "verify")["chains"]
    assert [chain["problems"] for chain in chains] == [[], [], []]
    assert chains[1]["entries"] == north.json("audit", "verify")["chains"][0]["entries"]
    assert survivor.member("north")["alerts"] == []


def test_one_process_dials_a_listening_terminal_and_the_other_takes_over(fleet, pair):
    address = free_address()
    north = fleet.terminal("north").init("--listen", address)
    north.join(pair[1], "--address", address).start()
    for hub in pair:
        eventually(lambda hub=hub: hub.cli("--terminal", "north", "status").status == 0)
    events = TerminalServiceStub(pair[1].channel()).Enroll(
        api.EnrollRequest(subject="ada"), metadata=[("paraph-terminal", "north")]
    )
    next(events)
    pair[0].stop(kill=True)  # it started first, so it is the one that dials
    with pytest.raises(grpc.RpcError, match="was lost during the call"):
        list(events)
    eventually(lambda: pair[1].cli("--terminal", "north", "status").status == 0)
    eventually(lambda: not north.status().pad.busy)


def test_a_hub_moves_whole_and_its_terminals_carry_on(fleet, url):
    hub = fleet.hub().init().start()
    north, south = fleet.linked(hub, "north", "south")
    for subject in ("ada", "bo", "cy"):
        enrol(north, subject)
    north.verify("ada", forged(0), request_id="first")
    north.sync()
    hub.run("hub", "erase", "cy")
    hub.run("hub", "hold", "ada")
    hub.run("evidence", "export", "-o", fleet.folder / "before")
    assert "already running" in hub.cli("hub", "move", "--database", url).err
    hub.stop().run("hub", "move", "--database", url)
    assert "already" in hub.cli("hub", "move", "--database", url).err

    hub.start().run("evidence", "export", "-o", fleet.folder / "after")
    before, after = (
        {path.read_bytes() for path in (fleet.folder / name).iterdir()}
        for name in ("before", "after")
    )
    assert before == after and len(after) == 4
    assert len(hub.json("hub", "hold", "--list")) == 1
    enrol(north, "di")
    eventually(lambda: subjects_of(south) == {"ada", "bo", "di"})
    assert hub.json("audit", "verify")["whole"]
    assert hub.member("north")["alerts"] == []

    other = fleet.hub("other").init("--database", url, "--master-key", hub.folder / "master.key")
    other.run("hub", "erase", "bo")
    old = fleet.hub("old")
    hub.run("hub", "status")
    shutil.copytree(
        hub.folder, old.folder, ignore=shutil.ignore_patterns("*.sock", "journal*", "*.url")
    )
    (old.folder / "vault.db.replaced").rename(old.folder / "vault.db")
    assert old.json("hub", "status")["templates"] == 1
