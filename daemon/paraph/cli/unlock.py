"""End a lockout. Needs a manager."""

import argparse

from paraph.cli._client import open_terminal
from paraph.v1.terminal_pb2 import UnlockRequest


def add_arguments(parser: argparse.ArgumentParser) -> None:
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument("subject", nargs="?")
    what.add_argument("--whole-terminal", action="store_true", help="the terminal's own limit")


def run(args: argparse.Namespace) -> None:
    request = (
        UnlockRequest(terminal=True) if args.whole_terminal else UnlockRequest(subject=args.subject)
    )
    with open_terminal(args) as terminal:
        terminal.Unlock(request)
    print("unlocked")
