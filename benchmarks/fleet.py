"""Print the table of docs/sync.md: python benchmarks/fleet.py [TEMPLATES [TERMINALS]]

Real processes and mutual TLS on loopback. It needs the `dev` extra, and about 3 GB of disk.
"""

import argparse
import asyncio
import itertools
import os
import resource
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from paraph.hub.recovery import open_hub
from paraph.roles import Caller, Role
from paraph.service.supervisor import Supervisor
from paraph.signature.codec import pack_tokens
from paraph.subjects.record import Record
from paraph.terminal import app as in_process
from paraph.terminal.workflows.joining import join
from paraph.v1 import terminal_pb2 as api
from paraph.v1.hub_pb2 import InviteRequest
from paraph.v1.record_pb2 import Enrolment
from support.daemon import Daemon, Hub, Terminal, genuine

Row = tuple[str, str]

INK = pack_tokens(genuine(attempt) for attempt in range(5))
ATTEMPTS = itertools.cycle(range(5, 45))  # more than the replay check remembers
MANAGER = Caller(Role.MANAGER, "benchmark")


def enrolment() -> Enrolment:
    return Enrolment(nonce=os.urandom(8), count=5, tokens=INK)


def fill(hub: Hub, count: int) -> None:
    context = open_hub(hub.folder)
    with closing(context.vault):
        for start in range(0, count, 1000):
            with context.vault.transaction():
                for number in range(start, min(start + 1000, count)):
                    before = context.subjects.get(f"customer-{number}")
                    record = context.records.stating(before.record, enrolment=enrolment())
                    context.records.store(
                        before, context.records.ruled(record, record.facts[0].id, ())
                    )


def resident_mib(daemon: Daemon) -> float:
    pages = int(Path(f"/proc/{daemon.process.pid}/statm").read_text().split()[1])
    return pages * resource.getpagesize() / 2**20


def verify_ms(terminal: Terminal) -> float:
    """From playing a signature on the waiting pad to its verdict, four times a second."""
    time.sleep(0.25)
    counter, play = terminal.counter(), api.PlayRequest(token=genuine(next(ATTEMPTS)))
    events = counter.terminal.Verify(api.VerifyRequest(subject="local"))
    next(events)
    start = time.perf_counter()
    counter.virtual.Play(play)
    *_, last = events
    assert last.result.audit_sequence
    return (time.perf_counter() - start) * 1000


def median_ms(action: Callable[[], object], repeats: int) -> float:
    def once() -> float:
        start = time.perf_counter()
        action()
        return (time.perf_counter() - start) * 1000

    return statistics.median(once() for _ in range(repeats))


def one_new_terminal(folder: Path, count: int, *, in_full: bool) -> Iterator[Row]:
    with Hub(folder / "hub") as hub, Terminal(folder / "new") as new:
        fill(hub.init(), count)
        hub.start()
        assert new.init(adapt=False).start().enrol("local").enrolled
        idle = [verify_ms(new) for _ in range(30 if in_full else 0)]

        start, during, memory = time.perf_counter(), [], []
        synced = new.join(hub).channel().unary_unary("/paraph.v1.TerminalService/Sync").future(b"")
        ends: list[float] = []
        synced.add_done_callback(lambda _: ends.append(time.perf_counter()))
        while not ends:
            during.append(verify_ms(new))
            memory.append((resident_mib(new), resident_mib(hub)))
        assert new.status().templates == count + 1
        if in_full:
            rate, early, late = count / (ends[0] - start), memory[len(memory) // 10], memory[-1]
            yield (
                f"{count:,} templates of {len(INK):,} bytes to a new terminal",
                f"{rate:,.0f} a second",
            )
            for name, first, last in zip(("Terminal", "Hub"), early, late, strict=True):
                yield (
                    f"{name}'s memory a tenth of the way in, and at the end",
                    f"{first:.0f}, {last:.0f} MiB",
                )
            usual, busy = statistics.median(idle), statistics.median(during)
            yield (
                "Median verification, idle and meanwhile",
                f"{usual:.1f}, {busy:.1f} ms ({busy / usual:.2f}x)",
            )
            yield "A change on the hub reaching the terminal", f"{propagation_ms(hub, new):.0f} ms"
        nothing = median_ms(lambda: new.teller.Sync(api.SyncRequest()), 200)
        yield f"A sync with nothing to do, at {count:,} templates", f"{nothing:.2f} ms"


def undisturbed(folder: Path, count: int) -> Row:
    """Another new terminal of the same hub, at which nobody signs."""
    with Hub(folder / "hub").start() as hub, Terminal(folder / "quiet").init().start() as quiet:
        start = time.perf_counter()
        quiet.join(hub).sync()
        rate = count / (time.perf_counter() - start)
    return "The same templates to a terminal where nobody signs", f"{rate:,.0f} a second"


def propagation_ms(hub: Hub, terminal: Terminal) -> float:
    scopes = itertools.cycle((["new"], []))

    def change() -> None:
        branches = next(scopes)
        hub.run("hub", "scope", "customer-0", *branches)
        while terminal.template("customer-0").branches != branches:
            time.sleep(0.001)

    return median_ms(change, 20)


async def crowd(folder: Path, count: int) -> Row:
    """Each has its own vault, certificate and link; they share this process and have no pad."""
    with Hub(folder / "hub").init().start() as hub:
        terminals: list[Any] = []
        for number in range(count):
            terminal = in_process.Terminal(Terminal(folder / f"t{number}").init().folder)
            code = hub.manager.Invite(InviteRequest(name=f"t{number}")).code
            await join(terminal.context, code)
            record = Record(f"customer-{number}").stating(
                terminal.context.id, enrolment=enrolment()
            )
            with terminal.vault.transaction():
                terminal.context.subjects.put(None, record)
            terminals.append(terminal)

        hub.stop().start()
        start = time.perf_counter()
        supervisor = Supervisor()
        for terminal in terminals:
            supervisor.start(terminal.context.id, terminal.uplink.keep_dialling)
        behind = terminals
        while behind := [t for t in behind if t.vault.subjects.count("usable") < count]:
            await asyncio.sleep(0.5)
        took, memory = time.perf_counter() - start, resident_mib(hub)
        await supervisor.stop()
        for terminal in terminals:
            await terminal.close()
    return (
        f"{count} terminals, each with one new enrolment, dial at once and all hold all {count}",
        f"{took:.0f} s; hub at {memory:.0f} MiB",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("templates", type=int, nargs="?", default=100_000)
    parser.add_argument("terminals", type=int, nargs="?", default=500)
    args = parser.parse_args()
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    parts: list[Callable[[Path], Any]] = [
        lambda folder: [
            *one_new_terminal(folder, args.templates, in_full=True),
            undisturbed(folder, args.templates),
        ],
        lambda folder: one_new_terminal(folder, 1000, in_full=False),
        lambda folder: [asyncio.run(crowd(folder, args.terminals))],
    ]
    print("| | Measured |\n|---|---|")
    for part in parts:
        with tempfile.TemporaryDirectory() as folder:
            for name, figure in part(Path(folder)):
                print(f"| {name} | {figure} |", flush=True)


if __name__ == "__main__":
    main()
