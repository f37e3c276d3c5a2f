"""Print the figures of docs/fleet.md and reports.md: python benchmarks/head_office.py PART SIZE...

`import` takes SIZE customers with five CSV files each, copies of the genuine signatures in
--corpus (SVC2004's layout) or else synthetic ones. `report` counts SIZE made-up signings.
"""

import argparse
import os
import random
import resource
import shutil
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from paraph.formats import read_token, write_token
from paraph.signature.synthetic import SyntheticSigner

WRITERS, BRANCHES, DAYS, DAY_MS = 40, 8, 30, 86_400_000


def processor_s() -> float:
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def importing(folder: Path, size: int, args: argparse.Namespace) -> None:
    from support.daemon import Hub

    for writer in range(WRITERS):
        (own := folder / "writers" / str(writer)).mkdir(parents=True)
        for number in range(5):
            if args.corpus:
                token = read_token(next(args.corpus.glob(f"U{writer + 1}S{number + 1}.*")))
            else:
                token = SyntheticSigner(writer).sign(number)
            write_token(token, own / f"{number}.csv")
    (folder / "in").mkdir()
    for customer in range(size):
        (folder / "in" / f"c-{customer}").symlink_to(folder / "writers" / str(customer % WRITERS))
    hub = Hub(folder / "hub").init()
    for name in ("import", "again"):
        wall, processor, own_s = time.monotonic(), processor_s(), time.process_time()
        summary = hub.cli("import", folder / "in").out.splitlines()[-1]
        rate, cores = size / (time.monotonic() - wall), len(os.sched_getaffinity(0))
        all_ms = (processor_s() - processor) / size * 1000
        own_ms = (time.process_time() - own_s) / size * 1000
        print(
            f"{name}, {size:,} customers: {rate:.0f} a second on {cores} cores; {all_ms:.1f} ms "
            f"of processor each, {own_ms:.1f} ms of it outside the workers ({summary})"
        )


def reporting(folder: Path, size: int, args: argparse.Namespace) -> None:
    from paraph.v1.evidence_pb2 import AuditEntry, AuditRecord, Signed
    from support.daemon import paraph
    from support.rounds import HubEnd, TerminalEnd

    hub, chance, now_ms = HubEnd(folder / "hub"), random.Random(0), time.time() * 1000
    terminals = [TerminalEnd(folder / f"branch-{n + 1}", hub).id for n in range(BRANCHES)]
    outcomes = {"accepted": 80, "inconclusive": 6, "rejected": 1, "retry": 3, "captured": 10}
    with hub.vault.transaction():
        for number in range(size):
            place, teller = chance.randrange(BRANCHES), chance.randrange(3)
            odd = {"inconclusive": 30} if (place, teller) == (2, 0) else {}
            weights = outcomes | odd | ({"retry": 15} if place == 5 else {})
            [outcome] = chance.choices([*weights], [*weights.values()])
            steps = [("sign" if outcome == "captured" else "verify", outcome)]
            steps += [("confirm", "confirmed")] * (outcome in ("inconclusive", "captured"))
            steps += [("enrol", "enrolled")] * (outcome == "captured" and chance.random() < 0.4)
            for step, (action, result) in enumerate(steps):
                entry = AuditEntry(
                    author=terminals[place],
                    sequence=3 * number + step + 1,
                    at={
                        "unix_ms": int(now_ms - (1 - number / size) * DAYS * DAY_MS),
                        "trusted": True,
                    },
                    action=action,
                    outcome=result,
                    operator=f"teller-{place + 1}{'abc'[teller]}",
                    subject=f"c-{chance.randrange(size)}",
                    request_id=str(number),
                )
                hub.vault.audit.keep(
                    entry, AuditRecord(entry=Signed(body=entry.SerializeToString()))
                )
    hub.vault.close()
    processor = processor_s()
    result = paraph("--dir", hub.folder, "hub", "report", "--html", folder / "report.html")
    assert result.status == 0, result.err
    print(f"report, {size:,} signings: {processor_s() - processor:.2f} s of processor")
    if args.page:
        shutil.copy(folder / "report.html", args.page)


def main() -> None:
    parts = {"import": importing, "report": reporting}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("sizes", type=int, nargs="+")
    parser.add_argument("--corpus", type=Path)
    parser.add_argument("--page", type=Path, help="keep the report's page")
    args = parser.parse_args()
    for size in args.sizes:
        with tempfile.TemporaryDirectory() as folder:
            parts[args.part](Path(folder), size, args)


if __name__ == "__main__":
    main()
