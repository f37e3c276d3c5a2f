"""What a client calls: `check_pdf` before the customer signs, and `seal_pdf` after. Both block."""

import zlib
from hashlib import sha256
from typing import NamedTuple

from paraph.errors import Unreachable
from paraph.pdf.container import signature_value
from paraph.pdf.placement import emptiest_place, require_openable
from paraph.pdf.signatures import require_intact
from paraph.pdf.timestamps import fetch_timestamp
from paraph.pdf_update.document import MAX_PDF_BYTES, Document
from paraph.pdf_update.syntax import BadPdf, damaged
from paraph.v1.document_pb2 import CheckPdfRequest, PdfSeal, SealPdfRequest
from paraph.v1.document_pb2_grpc import DocumentServiceStub

__all__ = ["MAX_PDF_BYTES", "CheckedPdf", "SealedPdf", "check_pdf", "seal_pdf"]

_MAX_INFLATED_BYTES = 1 << 30
_PIECE_BYTES = 4096  # which inflates to 4 MiB at most


class CheckedPdf(NamedTuple):
    """`sha256` is for the request's document_sha256."""

    sha256: bytes
    field: str


class SealedPdf(NamedTuple):
    """`warning` says why a timestamp that the site wants is missing."""

    pdf: bytes
    field: str
    outcome: str
    repeated: bool
    timestamped: bool
    warning: str


def check_pdf(documents: DocumentServiceStub, pdf: bytes, field: str = "") -> CheckedPdf:
    _require_inflatable(Document(pdf))
    checked = documents.CheckPdf(CheckPdfRequest(pdf=pdf, field=field))
    require_openable(pdf)
    if checked.already_signed:
        require_intact(pdf)
    return CheckedPdf(sha256(pdf).digest(), checked.field)


def seal_pdf(
    documents: DocumentServiceStub, request_id: str, pdf: bytes, field: str = ""
) -> SealedPdf:
    request = SealPdfRequest(request_id=request_id, pdf=pdf, field=field)
    if not field and documents.CheckPdf(CheckPdfRequest(pdf=pdf)).adds_field:
        request.across, request.up = emptiest_place(pdf)
    response = documents.SealPdf(request)
    seal, url = response.seal, response.timestamp_url
    value, warning = _value(seal, url)
    signed = pdf + seal.before + value.ljust(seal.gap, b"0") + seal.after
    timestamped = bool(url) and not warning
    return SealedPdf(signed, seal.field, seal.outcome, response.repeated, timestamped, warning)


def _value(seal: PdfSeal, timestamp_url: str) -> tuple[bytes, str]:
    parts, warning = (seal.signed_attributes, seal.signature, seal.certificates), ""
    if timestamp_url:
        try:
            value = signature_value(*parts, fetch_timestamp(timestamp_url, seal.signature))
            if len(value) <= seal.gap:
                return value, ""
            warning = "the PDF has no timestamp: the server's is too large"
        except Unreachable as error:
            warning = f"the PDF has no timestamp: {error}"
    return signature_value(*parts, None), warning


def _require_inflatable(document: Document) -> None:
    """A viewer shows a page whose content is corrupt as partly blank, and says nothing."""
    total = 0
    for stream in document.streams():
        if document.filters(stream)[:1] != ["FlateDecode"]:
            continue
        inflater = zlib.decompressobj()
        for at in range(0, len(stream.data), _PIECE_BYTES):
            try:
                total += len(inflater.decompress(stream.data[at : at + _PIECE_BYTES]))
            except zlib.error:
                raise damaged("a compressed part cannot be read") from None
            if total > _MAX_INFLATED_BYTES:
                raise BadPdf(f"the PDF inflates to over {_MAX_INFLATED_BYTES >> 30} GiB")
