"""Rebuild a terminal's or hub's damaged vault from every row that can still be read.

Stop the daemon first. It needs as much free space as the vault takes.
"""

import argparse

from paraph.cli._arguments import add_json
from paraph.cli._output import report
from paraph.folder import HUB_CONFIG, TERMINAL_CONFIG, locked, require


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_json(parser)


def run(args: argparse.Namespace) -> None:
    from paraph.store.sqlite.repair import KEPT, repair

    is_hub = (args.dir / HUB_CONFIG).exists()
    require(args.dir, HUB_CONFIG if is_hub else TERMINAL_CONFIG)
    with locked(args.dir):
        lost = repair(args.dir, "hub" if is_hub else "terminal")
    lines = [f"{table}: {count:,} rows could not be read" for table, count in lost.items()]
    lines.append("rebuilt; now run `paraph audit verify`, and start the daemon")
    lines.append(f"the old file is {args.dir / KEPT}; delete it once all is well")
    report(args, {"lost": lost, "old_file": str(args.dir / KEPT)}, lines)
