"""What a day's signatures cost the hub, and the terminals where they were not made."""

import asyncio
import os
import random
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from syncing.rig import Row, cpu_s, fill, joined_in_process, verify_ms, written_bytes

from paraph.service.supervisor import Supervisor
from paraph.signature.codec import pack_tokens
from paraph.store.subject_store import SubjectStore
from paraph.store.tables.integrity_index import PAGES, UPDATES_A_PAGE
from paraph.store.vault import Vault
from paraph.subjects.record import KEPT_MARKS, Record
from paraph.sync.hub.views import WORTH_A_BATCH
from paraph.sync.membership import SYNC_STATE
from paraph.sync.terminal.replica import Replica, Round
from paraph.v1.record_pb2 import Adaptation, Enrolment, ReplayMark
from paraph.v1.store_pb2 import SyncState
from paraph.v1.sync_pb2 import Answer
from support.daemon import Hub, Terminal, genuine

EACH_A_SECOND = 300 / (8 * 3600)  # one terminal's signatures, in an eight-hour day
SECONDS, CUSTOMERS = 125, 100  # two of every terminal's heartbeats


async def traffic(folder: Path, count: int) -> list[Row]:
    """One daemon makes the whole fleet's signatures, and another stores them.

    The other terminals share this process. Each makes its rounds, and discards what they bring.
    """
    with (
        Hub(folder / "hub").init() as hub,
        Terminal(folder / "a") as a,
        Terminal(folder / "b") as b,
    ):
        seen = fill(hub, CUSTOMERS, KEPT_MARKS)
        hub.start()
        for daemon in (a, b):
            daemon.init().start().join(hub).sync()
        supervisor, others = Supervisor(), []
        for number in range(count - 2):
            others.append(other := await joined_in_process(folder / f"t{number}", hub))
            state = SyncState(seen=seen, cursor=seen.change, routine_cursor=seen.change)
            other.vault.state.put(SYNC_STATE, state)
            _discard_what_comes(other.context.replica)
        for other in others:
            supervisor.start(other.context.id, other.uplink.keep_dialling)
            await other.uplink.sync()

        rows = await asyncio.to_thread(list, _signatures(hub, a, b, count))
        rows.append(await asyncio.to_thread(_erasure, hub, count))
        await supervisor.stop()
        for other in others:
            await other.close()
    return rows


def _discard_what_comes(replica: Replica) -> None:
    finish = replica.finish

    def without_facts(sent: Round, answer: Answer) -> bool:
        del answer.records[:], answer.routine[:]
        return finish(sent, answer)

    replica.finish = without_facts


def _signatures(hub: Hub, signer: Terminal, other: Terminal, count: int) -> Iterator[Row]:
    total, start = round(SECONDS * count * EACH_A_SECOND), time.monotonic()
    for daemon in (signer, other):
        _merge_log(daemon)
    hub_s, before = cpu_s(hub), [written_bytes(each) for each in (signer, other)]
    for number in range(total):
        verify_ms(signer, f"customer-{number % CUSTOMERS}")
        time.sleep(max(0, start + SECONDS * (number + 1) / total - time.monotonic()))
    hub_ms = (cpu_s(hub) - hub_s) / total * 1000
    signer.sync(), other.sync()
    own, others = (
        (_merge_log(each) + written_bytes(each) - was) / total / 1024
        for each, was in zip((signer, other), before, strict=True)
    )
    adapted = sum(other.template(f"customer-{n}").adapted_references for n in range(CUSTOMERS))
    yield f"Signatures among {count} terminals, and how many adapted", f"{total}, {adapted}"
    yield "Hub's CPU for each", f"{hub_ms:.1f} ms"
    yield (
        "Written for each, where it was made and on another terminal",
        f"{own:.0f}, {others:.2f} KiB",
    )


def _merge_log(daemon: Terminal) -> int:
    """What is in the write-ahead log will be written once more. Returns the bytes that takes."""
    start = written_bytes()
    with closing(sqlite3.connect(daemon.folder / "vault.db")) as db:
        db.execute("PRAGMA wal_checkpoint(FULL)")
    return written_bytes() - start


def _erasure(hub: Hub, count: int) -> Row:
    start, hub_s = time.perf_counter(), cpu_s(hub)
    unconfirmed = hub.json("hub", "erase", "customer-0")["unconfirmed"]
    return (
        f"An erasure until {count - len(unconfirmed)} have confirmed it, and the hub's CPU",
        f"{time.perf_counter() - start:.2f}, {cpu_s(hub) - hub_s:.2f} s",
    )


def wear(folder: Path, customers: int) -> Iterator[Row]:
    """A terminal's vault alone, for long enough that the roll has turned over."""
    terminal, chance = Terminal(folder / "t").init(), random.Random(0)
    ink, author = pack_tokens([genuine(5)]), os.urandom(16).hex()
    with closing(Vault(terminal.folder, "terminal")) as vault:
        store = SubjectStore(vault)

        def each_kib(batches: int, **fact: object) -> float:
            vault.db.empty_log()
            start = written_bytes()
            for _ in range(batches):
                with vault.transaction():
                    for _ in range(WORTH_A_BATCH):
                        record = Record(f"customer-{chance.randrange(customers)}")
                        store.add_unread(record.stating(author, **fact).stamped(b"").message())
                    vault.state.put(SYNC_STATE, SyncState(cursor=chance.getrandbits(30)))
            vault.db.empty_log()
            return (written_bytes() - start) / (batches * WORTH_A_BATCH) / 1024

        for first in range(0, customers, 1000):
            with vault.transaction():
                for number in range(first, min(first + 1000, customers)):
                    record = Record(f"customer-{number}").stating(author, enrolment=Enrolment())
                    store.put(store.get(record.subject), record, changed=False)
        mark = ReplayMark(order=1, fingerprint=os.urandom(127))
        each_kib(max(0, PAGES * UPDATES_A_PAGE - customers) // WORTH_A_BATCH + 1, mark=mark)
        alone = each_kib(100, mark=mark)
        adapting = each_kib(20, adaptation=Adaptation(enrolment=bytes(16), tokens=ink))
    yield (
        f"Written for another terminal's mark, and its adaptation, at {customers:,} customers",
        f"{alone:.2f}, {adapting:.2f} KiB",
    )
