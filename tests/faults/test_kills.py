"""SIGKILL at random moments. For the full run: PARAPH_KILLS=1000 pytest -s --timeout=0 THIS_FILE"""

import os
import random
import threading
from collections import Counter

import grpc

from paraph.v1 import terminal_pb2 as api
from paraph.v1.maintenance_pb2 import RotateKeysRequest
from paraph.v1.maintenance_pb2_grpc import MaintenanceServiceStub
from support.daemon import forged, genuine, repeat_of

KILLS = int(os.environ.get("PARAPH_KILLS", 18))
FAILURES = ("rejected", "inconclusive", "replay", "interrupted")


class Branch:
    """Does the day's work, and keeps its own account of what it was told."""

    def __init__(self, terminal, hub):
        self.terminal, self.hub, self.chance = terminal, hub, random.Random(6)
        self.enrolled, self.unchecked = {"alice", "bob"}, []
        self.asked, self.prompted, self.answered, self.outcomes = [], set(), {}, Counter()
        self.serial = 0

    def enrol(self):
        self.serial += 1
        subject = f"customer-{self.serial}"
        assert self.terminal.enrol(subject, [*map(genuine, range(3))], samples=3).enrolled
        self.enrolled.add(subject)
        self.unchecked.append(subject)

    def verify(self):
        self.serial += 1
        request = api.VerifyRequest(subject="alice", request_id=f"request-{self.serial}")
        token = self.chance.choice([genuine, forged])(5 + self.serial % 40)
        counter = self.terminal.counter()
        self.asked.append(request.request_id)
        for event in counter.terminal.Verify(request):
            if event.HasField("result"):
                self.answered[request.request_id] = event.result
            elif event.progress.stage == api.STAGE_WAITING:
                self.prompted.add(request.request_id)
                counter.virtual.Play(api.PlayRequest(token=token))

    def sync(self):
        self.terminal.manager.Sync(api.SyncRequest())

    def rotate(self, daemon=None):
        service = MaintenanceServiceStub((daemon or self.terminal).channel())
        service.RotateKeys(RotateKeysRequest(master=self.chance.random() < 0.5))

    def check(self):
        terminal = self.terminal
        while self.unchecked:
            assert terminal.template(self.unchecked.pop()).state == api.TEMPLATE_STATE_ACTIVE
        failures = 0
        for request_id in self.asked:
            entries = [each.entry for each in terminal.audit(request_id=request_id)]
            assert len(entries) == 1 or not (entries or request_id in self.prompted)
            if result := self.answered.get(request_id):
                assert result.audit_sequence == entries[0].sequence
                assert terminal.verify("alice", genuine(0), request_id=request_id) == repeat_of(
                    result
                )
            for entry in entries:
                assert entry.outcome in (*FAILURES, "accepted")
                self.outcomes[entry.outcome] += 1
                failures = failures + 1 if entry.outcome in FAILURES else 0
        self.asked.clear()
        assert terminal.template("alice").failures == failures
        if failures:
            terminal.manager.Unlock(api.UnlockRequest(subject="alice"))


def kill_during(victim, work, within_s, chance):
    """Whether the work was cut short."""
    killer = threading.Timer(chance.uniform(0, within_s), victim.process.kill)
    killer.start()
    try:
        work()
        return False
    except grpc.RpcError as error:
        assert error.code().name in ("UNAVAILABLE", "CANCELLED"), error.details()
        return True
    finally:
        killer.join()
        victim.stop(kill=True)


def test_nothing_acknowledged_is_lost_and_no_attempt_goes_uncounted(terminal, hub):
    terminal.configure(failures_an_hour=100_000, adapt=True, keep_uploaded=100)
    branch = Branch(terminal.start().join(hub), hub)
    chance = branch.chance

    def make_backlog():
        hub.stop(kill=True)
        branch.verify()
        hub.start()

    # Who is killed, what comes first, and the work that the kill aims at.
    kinds = {
        "enrol": (terminal, None, branch.enrol),
        "verify": (terminal, None, branch.verify),
        "sync": (terminal, make_backlog, branch.sync),
        "rotate": (terminal, None, branch.rotate),
        "hub's sync": (hub, make_backlog, branch.sync),
        "hub's rotate": (hub, None, lambda: branch.rotate(hub)),
    }
    within_s, cut_short = dict.fromkeys(kinds, 0.1), Counter()
    for number in range(KILLS):
        kind = [*kinds][number % len(kinds)]
        victim, prepare, work = kinds[kind]
        if prepare:
            prepare()
        hit = kill_during(victim, work, within_s[kind], chance)
        cut_short[kind] += hit
        # The window settles a little longer than the work, whatever the machine's speed.
        within_s[kind] *= 1.1 if hit else 0.75
        victim.start()
        branch.check()
        if number % 50 == 49:
            assert terminal.json("audit", "verify")["whole"]

    terminal.sync()
    for daemon in (terminal, hub):
        daemon.run("rotate")
        assert (daemon.folder / "master.key").stat().st_size == 32
        assert daemon.json("audit", "verify")["whole"]
        assert "damage" not in daemon.log.read_text()
    assert not hub.member(terminal.folder.name)["alerts"]
    assert all(terminal.template(subject).enrolment.id for subject in branch.enrolled)
    held_here = terminal.status().templates
    assert hub.json("hub", "status")["templates"] == held_here >= len(branch.enrolled)
    uploaded = {
        entry.request_id
        for request_id in branch.answered
        for entry in (each.entry for each in hub.audit(request_id=request_id, with_evidence=True))
    }
    assert uploaded == set(branch.answered)
    assert cut_short.total()
    print(f"{KILLS} kills; cut short: {dict(cut_short)}; attempts: {dict(branch.outcomes)}")
