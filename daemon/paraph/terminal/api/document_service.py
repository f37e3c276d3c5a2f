"""The RPCs that seal a PDF, and those about the key that does."""

from cryptography.hazmat.primitives.serialization import Encoding

from paraph.crypto.certificates import certificate_pem
from paraph.roles import Caller
from paraph.terminal.context import TerminalContext
from paraph.terminal.workflows.document_certificate import install_certificate
from paraph.v1 import document_pb2 as api

SERVICE = api.DESCRIPTOR.services_by_name["DocumentService"]


class DocumentService:
    """A terminal that is never given a PDF does not load the code that reads one."""

    def __init__(self, context: TerminalContext) -> None:
        self._context = context

    def check_pdf(self, request: api.CheckPdfRequest, _: Caller) -> api.CheckPdfResponse:
        from paraph.terminal.workflows.document_seal import check_pdf

        plan = check_pdf(self._context, request.pdf, request.field)
        return api.CheckPdfResponse(
            field=plan.slot.name, adds_field=not plan.slot.field, already_signed=plan.already_signed
        )

    def seal_pdf(self, request: api.SealPdfRequest, caller: Caller) -> api.SealPdfResponse:
        from paraph.terminal.workflows.document_seal import seal_pdf

        context, place = self._context, (request.across, request.up)
        seal, repeated = seal_pdf(
            context, request.request_id, request.pdf, request.field, place, caller
        )
        url = context.config.timestamp_url or ""
        return api.SealPdfResponse(seal=seal, repeated=repeated, timestamp_url=url)

    def get_key(self, request: api.GetDocumentKeyRequest, _: Caller) -> api.GetDocumentKeyResponse:
        key = self._context.replica.document_key
        certified = key.certified()
        return api.GetDocumentKeyResponse(
            request_pem=key.request().public_bytes(Encoding.PEM).decode(),
            certificates_pem=b"".join(map(certificate_pem, certified.chain)).decode(),
            certified_by=certified.by,
        )

    def set_certificate(
        self, request: api.SetDocumentCertificateRequest, caller: Caller
    ) -> api.SetDocumentCertificateResponse:
        install_certificate(self._context, request.certificates_pem, caller)
        return api.SetDocumentCertificateResponse()
