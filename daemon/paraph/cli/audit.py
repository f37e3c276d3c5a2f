"""Read and check the audit chain of a terminal, or all those on a hub."""

import argparse
from itertools import islice

from paraph.cli import DONE, FAULT
from paraph.cli._arguments import add_actions, add_json, run_action
from paraph.cli._client import connect_or_open, pages
from paraph.cli._output import moment, plain, report
from paraph.text import table
from paraph.v1 import audit_pb2 as api
from paraph.v1.audit_pb2_grpc import AuditServiceStub


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parsers = add_actions(parser, _verify, _list)
    parsers["list"].add_argument("--subject", default="")
    parsers["list"].add_argument("--last", type=int, default=100, metavar="N", help="default: 100")
    for each in parsers.values():
        add_json(each)


def run(args: argparse.Namespace) -> int | None:
    with connect_or_open(args, AuditServiceStub) as args.stub:
        return run_action(args)


def _verify(args: argparse.Namespace) -> int:
    """Check every signature and link, and that all evidence is present or audited as deleted."""
    response = args.stub.VerifyAudit(api.VerifyAuditRequest())
    lines = []
    for chain in response.chains:
        state = "BROKEN" if chain.problems else "whole"
        deleted = f"; audited deletions: {chain.deleted_records:,}" if chain.deleted_records else ""
        lines.append(f"{chain.name}: {chain.entries:,} entries, {state}{deleted}")
        lines += [f"  {problem}" for problem in chain.problems]
    whole = not any(chain.problems for chain in response.chains)
    report(args, {"whole": whole, **plain(response)}, lines)
    return DONE if whole else FAULT


def _list(args: argparse.Namespace) -> None:
    """Show the latest entries. A ? marks a time from a clock that was not trusted."""
    request = api.ListAuditRequest(subject=args.subject, newest_first=True, page_size=1000)
    found = (each.entry for page in pages(args.stub.ListAudit, request) for each in page.entries)
    entries = list(islice(found, max(args.last, 0)))[::-1]
    rows = [
        (moment(e.at), e.author[:8], e.sequence, e.action, e.outcome, e.subject, e.actor, e.detail)
        for e in entries
    ]
    header = ("TIME", "CHAIN", "#", "ACTION", "OUTCOME", "SUBJECT", "BY", "DETAIL")
    report(args, entries, table([header, *rows]))
