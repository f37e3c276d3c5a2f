"""Enrol subjects from a folder of existing signature files (managers only).

Each sub-folder is named after a subject and holds up to 10 of their signatures. One or two start a
gradual enrolment.
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import grpc

from paraph.cli import DONE, REFUSED
from paraph.cli._arguments import add_flip_y, add_json
from paraph.cli._client import open_terminal
from paraph.cli._output import report
from paraph.cli._signing import add_operator
from paraph.errors import InputError, ParaphError
from paraph.rpc.statuses import error_from, refusal_for
from paraph.v1.terminal_pb2 import ImportTemplateRequest
from paraph.v1.terminal_pb2_grpc import TerminalServiceStub

if TYPE_CHECKING:
    from paraph.signature.token import Token

# These say nothing about one subject, and would only repeat for all the rest.
_FATAL = {"UNAVAILABLE", "PERMISSION_DENIED", "UNAUTHENTICATED", "INTERNAL"}


@dataclass
class _LeftOut:
    subject: str | None
    file: str | None
    reason: str


@dataclass
class _Summary:
    dry_run: bool
    imported: list[str] = field(default_factory=list)
    growing: list[str] = field(default_factory=list)  # those of them with too few to verify by
    refused: list[_LeftOut] = field(default_factory=list)

    def lines(self) -> Iterator[str]:
        for refused in self.refused:
            place = "/".join(filter(None, (refused.subject, refused.file)))
            yield f"refused {place}: {refused.reason}"
        subjects = sum(refused.file is None for refused in self.refused)
        yield (
            f"subjects {'that would be imported' if self.dry_run else 'imported'}: "
            f"{len(self.imported)}; refused: {subjects}; "
            f"files left out: {len(self.refused) - subjects}"
        )
        if self.growing:
            yield f"of those, with too few to verify by until they grow: {len(self.growing)}"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="FOLDER", type=Path)
    parser.add_argument("--dry-run", action="store_true", help="check everything, store nothing")
    parser.add_argument("--replace", action="store_true", help="replace existing templates")
    text = "where these customers' consent is recorded, for the evidence"
    parser.add_argument("--consent", default="", metavar="NOTE", help=text)
    add_operator(parser)
    add_flip_y(parser)
    add_json(parser)


def run(args: argparse.Namespace) -> int:
    from tqdm import tqdm

    from paraph.formats.folders import entries

    found = entries(args.folder)
    folders = [path for path in found if path.is_dir()]
    if not folders:
        raise InputError(f"{args.folder} has no sub-folders", "make one for each subject's files")
    summary = _Summary(args.dry_run)
    for path in sorted(set(found) - set(folders)):
        summary.refused.append(_LeftOut(None, path.name, "it is not in a subject's folder"))
    with open_terminal(args) as terminal:
        try:
            for folder in tqdm(folders, unit="subject", leave=False, disable=None):
                _import_subject(terminal, folder, args, summary)
        finally:  # even after a fault or Ctrl-C, say what was stored
            report(args, summary, summary.lines())
    return REFUSED if summary.refused else DONE


def _import_subject(
    terminal: TerminalServiceStub, folder: Path, args: argparse.Namespace, summary: _Summary
) -> None:
    from paraph.formats.folders import read_subject

    subject = folder.name
    try:
        tokens, left_out = read_subject(folder, flip_y=args.flip_y)
        summary.refused += [_LeftOut(subject, path.name, why) for path, why in left_out.items()]
        result = terminal.ImportTemplate(_request(subject, tokens, args)).result
        enrolled, reason = result.enrolled or result.growing, result.refusal
        summary.growing += [subject] * result.growing
    except (ParaphError, grpc.RpcError) as error:
        failure = error if isinstance(error, ParaphError) else error_from(error, "no daemon")
        if refusal_for(failure).code.name in _FATAL:
            raise
        enrolled, reason = False, str(failure)
    if enrolled:
        summary.imported.append(subject)
    else:
        summary.refused.append(_LeftOut(subject, None, reason))


def _request(
    subject: str, tokens: "list[Token]", args: argparse.Namespace
) -> ImportTemplateRequest:
    from paraph.signature.codec import encode_token

    if not subject.isprintable():  # which bytes that are not UTF-8 are not
        raise InputError("the folder's name is not plain text", "rename it to the subject's id")
    return ImportTemplateRequest(
        subject=subject,
        tokens=map(encode_token, tokens),
        replace=args.replace,
        dry_run=args.dry_run,
        consent=args.consent,
        operator=args.operator,
    )
