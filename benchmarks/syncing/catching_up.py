"""A new terminal's first sync, and a whole fleet dialling at once."""

import asyncio
import itertools
import statistics
import time
from collections.abc import Iterator
from pathlib import Path

from syncing.rig import (
    INK,
    Row,
    cpu_s,
    enrolment,
    fill,
    joined_in_process,
    median_ms,
    resident_mib,
    verify_ms,
)

from paraph.service.supervisor import Supervisor
from paraph.subjects.record import Record
from paraph.v1 import terminal_pb2 as api
from support.daemon import Hub, Terminal


def first_sync(folder: Path, count: int) -> Iterator[Row]:
    with Hub(folder / "hub") as hub:
        fill(hub.init(), count)
        with Terminal(folder / "quiet").init().start() as quiet:
            yield from _undisturbed(hub.start(), quiet, count)
        (quiet.folder / "vault.db").unlink()
        with Terminal(folder / "busy").init(adapt=False).start() as busy:
            yield from _while_signing(hub, busy, count)


def _undisturbed(hub: Hub, terminal: Terminal, count: int) -> Iterator[Row]:
    start, used = time.perf_counter(), (cpu_s(terminal), cpu_s(hub))
    terminal.join(hub).sync()
    rate = count / (time.perf_counter() - start)
    assert terminal.status().templates == count
    yield f"{count:,} templates of {len(INK):,} bytes to a new terminal", f"{rate:,.0f} a second"
    each_us = [(cpu_s(d) - s) / count * 1e6 for d, s in zip((terminal, hub), used, strict=True)]
    yield "CPU for each, on the terminal and on the hub", "{:.0f}, {:.0f} µs".format(*each_us)
    yield "A change on the hub reaching the terminal", f"{_propagation_ms(hub, terminal):.0f} ms"
    nothing = median_ms(lambda: terminal.teller.Sync(api.SyncRequest()), 200)
    yield "A sync with nothing to do", f"{nothing:.2f} ms"


def _while_signing(hub: Hub, terminal: Terminal, count: int) -> Iterator[Row]:
    def four_a_second() -> float:
        time.sleep(0.25)
        return verify_ms(terminal, "local")

    assert terminal.enrol("local").enrolled
    idle = [four_a_second() for _ in range(20)]
    start, during, memory = time.perf_counter(), [], []
    synced = terminal.join(hub).teller.Sync.future(api.SyncRequest())
    ends: list[float] = []
    synced.add_done_callback(lambda _: ends.append(time.perf_counter()))
    while not (ends and during):
        during.append(four_a_second())
        memory.append((resident_mib(terminal), resident_mib(hub)))
    assert terminal.status().templates == count + 1
    rate, usual, busy = count / (ends[0] - start), *map(statistics.median, (idle, during))
    yield "The same templates, while it verifies four signatures a second", f"{rate:,.0f} a second"
    yield "Median verification, idle and meanwhile", f"{usual:.1f}, {busy:.1f} ms"
    for name, *sizes in zip(
        ("Terminal", "Hub"), memory[len(memory) // 10], memory[-1], strict=True
    ):
        yield (
            f"{name}'s memory a tenth of the way in, and at the end",
            "{:.0f}, {:.0f} MiB".format(*sizes),
        )


def _propagation_ms(hub: Hub, terminal: Terminal) -> float:
    scopes = itertools.cycle(([terminal.folder.name], []))

    def change() -> None:
        branches = next(scopes)
        hub.run("hub", "scope", "customer-0", *branches)
        while terminal.template("customer-0").branches != branches:
            time.sleep(0.001)

    return median_ms(change, 10)


async def crowd(folder: Path, count: int) -> list[Row]:
    with Hub(folder / "hub").init().start() as hub:
        terminals = [await joined_in_process(folder / f"t{n}", hub) for n in range(count)]
        for number, terminal in enumerate(terminals):
            record = Record(f"customer-{number}").stating(
                terminal.context.id, enrolment=enrolment()
            )
            with terminal.vault.transaction():
                terminal.context.subjects.put(None, record)

        hub.stop().start()
        start, own_s, hub_s = time.perf_counter(), time.process_time(), cpu_s(hub)
        supervisor, behind = Supervisor(), list(terminals)
        for terminal in terminals:
            supervisor.start(terminal.context.id, terminal.uplink.keep_dialling)
        while behind:
            if await asyncio.to_thread(behind[-1].vault.subjects.count, "usable") == count:
                behind.pop()
            else:
                await asyncio.sleep(0.1)
        took = f"{time.perf_counter() - start:.1f} s; hub at {resident_mib(hub):.0f} MiB"
        used = f"{time.process_time() - own_s:.1f}, {cpu_s(hub) - hub_s:.1f} s"
        await supervisor.stop()
        for terminal in terminals:
            await terminal.close()
    return [
        (f"{count} terminals, each with one new enrolment, dial at once and all hold all", took),
        ("CPU for that, of all the terminals together and of the hub", used),
    ]
