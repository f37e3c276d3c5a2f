"""Record that the signer's ID was checked, after an inconclusive or captured signature."""

import argparse

from paraph.cli._arguments import add_json
from paraph.cli._client import connect_or_open
from paraph.cli._output import report
from paraph.cli._pdf import add_pdf, pdf_signing
from paraph.cli._signing import Counter, add_operator
from paraph.cli._transaction import add_receipt, receipt_request, save_receipt
from paraph.folder import TERMINAL_CONFIG
from paraph.v1.terminal_pb2 import ConfirmRequest


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("request_id", help="of a signature from the last hour")
    parser.add_argument(
        "--id-checked", required=True, metavar="NOTE", help='what was seen, such as "passport"'
    )
    add_operator(parser)
    add_receipt(parser)
    add_pdf(parser)
    add_json(parser)


def run(args: argparse.Namespace) -> None:
    receipt, pdf = receipt_request(args.receipt), pdf_signing(args)
    request = ConfirmRequest(
        request_id=args.request_id, id_checked=args.id_checked, operator=args.operator
    )
    with connect_or_open(args, Counter, TERMINAL_CONFIG) as counter:
        if pdf:
            pdf.check(counter.channel)
        response = counter.terminal.Confirm(request)
        word = "confirmed already" if response.repeated else "confirmed"
        report(args, response, [f"{word}: {response.advice}"])
        if receipt:
            save_receipt(counter.terminal, receipt, args.request_id, args.receipt)
        if pdf:
            pdf.seal(counter.channel, args.request_id)
