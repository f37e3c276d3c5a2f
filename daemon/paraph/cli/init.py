"""Set up a terminal in --dir."""

import argparse

from paraph.cli import DONE
from paraph.cli._setup import add_evidence_key, announce, evidence_key


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--pad", required=True, help="a profile; `paraph pad profiles` lists them")
    parser.add_argument(
        "--virtual", action="store_true", help="use a virtual pad, for tests and demonstrations"
    )
    parser.add_argument("--listen", metavar="HOST:PORT", help="also serve mutual TLS, once joined")
    add_evidence_key(parser)


def run(args: argparse.Namespace) -> int:
    from paraph.terminal.admin.initialise import initialise

    initialise(
        args.dir,
        args.pad,
        virtual=args.virtual,
        listen=args.listen,
        evidence_key=evidence_key(args),
    )
    announce("terminal", args)
    return DONE
