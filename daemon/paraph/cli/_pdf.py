"""--pdf, --out and --field, for `verify`, `sign` and `confirm`."""

import argparse
import sys
from pathlib import Path
from typing import Any

from paraph.cli._arguments import require_writable
from paraph.errors import InputError, about_file
from paraph.exports import write_private
from paraph.v1.document_pb2_grpc import DocumentServiceStub


def add_pdf(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--pdf", type=Path, metavar="IN", help="the PDF that is being signed")
    add("--out", type=Path, metavar="OUT", help="where to write it with the signature sealed in")
    add("--field", default="", metavar="NAME", help="default: the first empty one, or a new one")


class PdfSigning:
    """Reads the file once, so that what is sealed is what was checked."""

    def __init__(self, args: argparse.Namespace, *inputs: Path | None) -> None:
        from paraph.pdf.sealing import MAX_PDF_BYTES

        self._path, self._out, self._field = args.pdf, args.out, args.field
        require_writable(args.out, args.pdf, *inputs)
        if args.receipt:
            require_writable(args.receipt, args.pdf)
            if args.receipt.resolve() == args.out.resolve():
                raise InputError("--receipt and --out name the same file")
        with about_file(args.pdf), args.pdf.open("rb") as file:
            self._pdf = file.read(MAX_PDF_BYTES + 1)

    def check(self, channel: Any) -> bytes:
        """Returns its digest."""
        from paraph.pdf.sealing import check_pdf

        with about_file(self._path):
            return check_pdf(DocumentServiceStub(channel), self._pdf, self._field).sha256

    def seal(self, channel: Any, request_id: str) -> None:
        from paraph.pdf.sealing import seal_pdf

        sealed = seal_pdf(DocumentServiceStub(channel), request_id, self._pdf, self._field)
        write_private(self._out, sealed.pdf)
        again = ", when it was first asked for" if sealed.repeated else ""
        said = f"wrote {self._out}: sealed as {sealed.outcome} in {sealed.field!r}{again}"
        print(*filter(None, (said, sealed.warning)), sep="\n", file=sys.stderr)


def pdf_signing(args: argparse.Namespace, *inputs: Path | None) -> PdfSigning | None:
    if not (args.pdf or args.out or args.field):
        return None
    if not (args.pdf and args.out):
        raise InputError("give both --pdf and --out")
    if getattr(args, "document", None):
        raise InputError("the PDF is the document, so leave out --document")
    return PdfSigning(args, *inputs)
