"""Have a customer sign on the pad, and give the verdict."""

import argparse
import hashlib
import os
from pathlib import Path

from paraph.cli import DONE, REFUSED
from paraph.cli._arguments import add_json, add_level, refuse_overwriting
from paraph.cli._client import connect
from paraph.cli._output import plain, report
from paraph.cli._signing import Counter, read_tokens
from paraph.errors import InputError
from paraph.exports import write_private
from paraph.outcomes import Level
from paraph.v1.common_pb2 import OUTCOME_ACCEPTED
from paraph.v1.terminal_pb2 import GetReceiptRequest, PictureFormat, VerifyRequest


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("subject", help="the bank's id for the customer")
    parser.add_argument(
        "--from",
        dest="files",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="play this on a virtual pad; give a second, to be played after a near miss",
    )
    parser.add_argument("--text", default="", help="what the customer is agreeing to")
    parser.add_argument(
        "--require-display", action="store_true", help="fail if the pad cannot show the text"
    )
    parser.add_argument("--document", type=Path, metavar="FILE", help="bind the signature to this")
    add_level(parser)
    parser.add_argument("--request-id", default="", help="repeating it returns the first result")
    parser.add_argument(
        "--retention-days",
        type=int,
        default=0,
        metavar="N",
        help="keep the evidence this long, if that is longer than the hub's period",
    )
    parser.add_argument(
        "--receipt", type=Path, metavar="PICTURE", help="if accepted, save the ink as .png or .svg"
    )
    add_json(parser)


def run(args: argparse.Namespace) -> int:
    tokens = read_tokens(args.files)
    receipt = _receipt_request(args) if args.receipt else None
    if not 0 <= args.retention_days < 2**32:
        raise InputError("--retention-days must be a number of days")
    request = VerifyRequest(
        retention_days=args.retention_days,
        max_prompts=len(tokens) or 2,
        subject=args.subject,
        request_id=args.request_id,
        text=args.text,
        require_display=args.require_display,
        level=Level(args.level).wire,
    )
    if args.document:
        with args.document.open("rb") as document:
            request.document_sha256 = hashlib.file_digest(document, "sha256").digest()
    with connect(args, Counter) as counter:
        if tokens:
            counter.require_virtual()
        result = counter.follow(counter.terminal.Verify(request), tokens, quiet=args.json)
        fields = plain(result)
        verdict = fields.pop("outcome")
        lines = [f"{verdict}: {result.advice}", f"request {result.request_id}"]
        if args.text and result.audit_sequence and not result.text_displayed:
            lines.append("the pad did not show the text")
        report(args, {"verdict": verdict, **fields}, lines)
        if receipt and result.outcome == OUTCOME_ACCEPTED:
            receipt.request_id = result.request_id
            write_private(args.receipt, counter.terminal.GetReceipt(receipt).picture)
    return DONE if result.outcome == OUTCOME_ACCEPTED else REFUSED


def _receipt_request(args: argparse.Namespace) -> GetReceiptRequest:
    """Before the customer is asked to sign, so that a bad name costs no signature."""
    kind = args.receipt.suffix[1:].upper()
    if kind not in ("PNG", "SVG"):
        raise InputError("the receipt's name must end in .png or .svg")
    if args.receipt.is_dir() or not os.access(args.receipt.parent, os.W_OK):
        raise InputError(f"{args.receipt} cannot be written", "check its folder")
    refuse_overwriting(args.receipt, *filter(None, (*args.files, args.document)))
    return GetReceiptRequest(format=PictureFormat.Value(f"PICTURE_FORMAT_{kind}"))
