"""The RPCs that take a transaction's signature, and those that look back at one."""

import asyncio
from collections.abc import Awaitable, Callable
from hashlib import sha256
from itertools import islice

from google.protobuf.message import Message

from paraph.errors import InputError
from paraph.outcomes import Level
from paraph.roles import Caller
from paraph.rpc.routes import Send
from paraph.terminal.context import TerminalContext
from paraph.terminal.workflows.pad_scheduler import PadScheduler, Progress, Session
from paraph.terminal.workflows.signing import SigningRequest, SigningResult, may_see, receipt
from paraph.terminal.workflows.verification import Verification
from paraph.v1 import terminal_pb2 as api

_LISTED = 50
_PICTURES = {
    api.PICTURE_FORMAT_PNG: ("png", "image/png"),
    api.PICTURE_FORMAT_SVG: ("svg", "image/svg+xml"),
}


class SigningService:
    """From protobuf to the signing workflows, and back."""

    def __init__(self, context: TerminalContext, scheduler: PadScheduler) -> None:
        self._context, self._scheduler = context, scheduler
        self._running: str | None = None  # the id of the request that has the pad

    async def verify(self, request: api.VerifyRequest, caller: Caller, send: Send) -> None:
        verification = Verification(self._context, _asked(request), caller)
        result = None
        # A repeat needs no pad, but must not be told of a near miss that is still being settled.
        if self._scheduler.busy and request.request_id != self._running:
            result = await asyncio.to_thread(verification.earlier_result)
            result = None if request.request_id == self._running else result

        def run(session: Session) -> SigningResult:
            self._running = request.request_id
            try:
                return verification.run(session)
            finally:
                self._running = None

        report = reporter(send, api.VerifyResponse)
        result = result or await self._scheduler.run(run, report, live_ink=request.live_ink)
        await send(api.VerifyResponse(result=result.stored()))

    def list_attempts(self, _: api.ListAttemptsRequest, caller: Caller) -> api.ListAttemptsResponse:
        response, vault = api.ListAttemptsResponse(), self._context.vault
        for recent in islice(
            (r for r in vault.recent.newest_first() if may_see(caller, r)), _LISTED
        ):
            response.attempts.add(
                request_id=recent.request_id,
                subject=recent.subject,
                outcome=recent.outcome,
                age_s=(vault.clock.running_ms() - recent.at_ms) // 1000,
            )
        return response

    def get_receipt(self, request: api.GetReceiptRequest, caller: Caller) -> api.GetReceiptResponse:
        if (wanted := request.format or api.PICTURE_FORMAT_PNG) not in _PICTURES:
            raise InputError("a receipt's format must be PNG or SVG")
        name, media_type = _PICTURES[wanted]
        picture = receipt(self._context, request.request_id, caller, name)
        return api.GetReceiptResponse(picture=picture, media_type=media_type)


def reporter(send: Send, response: Callable[..., Message]) -> Callable[[Progress], Awaitable[None]]:
    def report(progress: Progress) -> Awaitable[None]:
        fields = progress._asdict()
        fields["ink"] = progress.ink and api.Ink(**progress.ink._asdict())
        stage = api.STAGE_SIGNING if fields.pop("signing") else api.STAGE_WAITING
        return send(response(progress=api.Progress(stage=stage, **fields)))

    return report


def _asked(request: api.VerifyRequest) -> SigningRequest:
    level = Level.from_wire(request.level)
    names = "subject", "text", "require_display", "document_sha256", "retention_days"
    meaning = {name: getattr(request, name) for name in names}
    digest = sha256(api.VerifyRequest(level=level.wire, **meaning).SerializeToString()).digest()
    return SigningRequest(
        request_id=request.request_id,
        digest=digest,
        max_prompts=request.max_prompts,
        level=level,
        **meaning,
    )
