"""The `hub` actions that work on its folder rather than through its API."""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from paraph.cli import backup
from paraph.cli.hub.fleet import AFTER_A_LOSS
from paraph.cli.init import add_evidence_key, announce, evidence_key
from paraph.errors import InputError
from paraph.folder import HUB_CONFIG

if TYPE_CHECKING:
    from paraph.hub.admin.restore import RestoredHub


def declare(parsers: dict[str, argparse.ArgumentParser]) -> None:
    add = parsers["init"].add_argument
    add("--listen", required=True, metavar="HOST:PORT")
    add("--address", metavar="HOST:PORT", help="what terminals dial, if not --listen")
    add(
        "--ca-certificate", type=Path, metavar="PEM", help="the bank's own CA, instead of a new one"
    )
    add("--ca-key", type=Path, metavar="PEM")
    add_evidence_key(parsers["init"])
    backup.add_arguments(parsers["backup"])
    parsers["restore"].add_argument("file", type=Path)
    parsers["restore"].add_argument(
        "--master-key", type=Path, metavar="FILE", help="when restoring into a new folder"
    )


def _init(args: argparse.Namespace) -> None:
    """Set up a hub in --dir."""
    from paraph.crypto.certificates import Authority
    from paraph.hub.admin.initialise import initialise

    authority = None
    if args.ca_certificate and args.ca_key:
        authority = Authority.from_pem(args.ca_certificate.read_bytes(), args.ca_key.read_bytes())
    elif args.ca_certificate or args.ca_key:
        raise InputError("--ca-certificate and --ca-key go together")
    initialise(
        args.dir,
        args.listen,
        address=args.address,
        authority=authority,
        evidence_key=evidence_key(args),
    )
    announce("hub", args)


def _serve(args: argparse.Namespace) -> None:
    """Run the hub's daemon."""
    from paraph.cli.serve import serve
    from paraph.hub.daemon import running

    serve(args.dir, HUB_CONFIG, running)


def _backup(args: argparse.Namespace) -> None:
    """Write an encrypted backup, even while the hub is running."""
    backup.back_up_and_tell(args, HUB_CONFIG)


def _restore(args: argparse.Namespace) -> None:
    """Put a backup in place of a stopped hub's vault."""
    from paraph.hub.admin.restore import restore

    done = restore(args.dir, args.file, args.master_key)
    print("Restored. Start the hub, and its terminals will send what it lacks.")
    if done.merged:
        print("What came after the backup is kept, from the vault that was here.")
    if done.replaced:
        print(f"That vault is now {done.replaced}; delete it once `paraph audit verify` passes.")
    for warning in _warnings(done):
        print(f"paraph: {warning}", file=sys.stderr)


def _warnings(done: "RestoredHub") -> Iterator[str]:
    if done.problem:
        yield f"the vault that was here could not be used: {done.problem}"
    if done.unreadable:
        yield f"{done.unreadable:,} records of the vault that was here could not be read"
    if done.unreadable or not done.merged:
        yield "later evidence comes back only if its terminal still has it"
    if done.loss or done.waiting:
        cause = done.loss or "the journal was lost earlier"
        yield f"{cause}, so the hub admits only those whom a manager has trusted since"
        yield AFTER_A_LOSS


ACTIONS = (_init, _serve, _backup, _restore)
