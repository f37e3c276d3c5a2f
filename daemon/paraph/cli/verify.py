"""Have a customer sign on the pad, and give the verdict."""

import argparse

from paraph.cli._arguments import add_level
from paraph.cli._transaction import add_transaction, transact
from paraph.outcomes import Level
from paraph.v1.terminal_pb2 import VerifyRequest


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("subject", help="the bank's id for the customer")
    add_level(parser)
    add_transaction(
        parser,
        from_help="play this on a virtual pad; give a second, to be played after a near miss",
    )


def run(args: argparse.Namespace) -> int:
    level, prompts = Level(args.level).wire, len(args.files) or 2
    return transact(
        args,
        lambda terminal, fields: terminal.Verify(
            VerifyRequest(level=level, max_prompts=prompts, **fields)
        ),
    )
