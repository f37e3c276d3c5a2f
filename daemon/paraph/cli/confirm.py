"""Record that the signer's ID was checked, after an inconclusive or captured signature."""

import argparse

from paraph.cli._arguments import add_json
from paraph.cli._client import open_terminal
from paraph.cli._output import report
from paraph.cli._signing import add_operator
from paraph.cli._transaction import add_receipt, receipt_request, save_receipt
from paraph.v1.terminal_pb2 import ConfirmRequest


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("request_id", help="of a signature from the last hour")
    parser.add_argument(
        "--id-checked", required=True, metavar="NOTE", help='what was seen, such as "passport"'
    )
    add_operator(parser)
    add_receipt(parser)
    add_json(parser)


def run(args: argparse.Namespace) -> None:
    receipt = receipt_request(args.receipt)
    request = ConfirmRequest(
        request_id=args.request_id, id_checked=args.id_checked, operator=args.operator
    )
    with open_terminal(args) as terminal:
        response = terminal.Confirm(request)
        word = "confirmed already" if response.repeated else "confirmed"
        report(args, response, [f"{word}: {response.advice}"])
        if receipt:
            save_receipt(terminal, receipt, args.request_id, args.receipt)
