"""The RPCs that use the pad, and those that look back at what was signed on it."""

import asyncio
from itertools import islice

from paraph.audit_actions import Action
from paraph.errors import InputError, NotReady
from paraph.roles import Caller
from paraph.rpc.routes import Send
from paraph.signature.codec import decode_token
from paraph.terminal.context import TerminalContext
from paraph.terminal.workflows.enrolment import DEFAULT_SAMPLES, Enrolment
from paraph.terminal.workflows.pad_scheduler import PadScheduler, Session
from paraph.terminal.workflows.recent import find_recent, may_see
from paraph.terminal.workflows.verification import Verification
from paraph.v1 import terminal_pb2 as api
from paraph.v1.common_pb2 import OUTCOME_ACCEPTED
from paraph.v1.evidence_pb2 import AuditEntry

_LISTED = 50
_PICTURES = {
    api.PICTURE_FORMAT_PNG: ("png", "image/png"),
    api.PICTURE_FORMAT_SVG: ("svg", "image/svg+xml"),
}


class SigningService:
    def __init__(self, place: TerminalContext, station: PadScheduler) -> None:
        self._place, self._station = place, station
        self._running: str | None = None  # the id of the request that has the pad

    async def enroll(self, request: api.EnrollRequest, caller: Caller, send: Send) -> None:
        enrolment = await asyncio.to_thread(
            Enrolment,
            self._place,
            caller,
            request.subject,
            request.samples or DEFAULT_SAMPLES,
            replace=request.replace,
            branches=request.branches,
            await_specimen=request.await_specimen,
            another_way=request.another_way,
        )
        result = await self._station.run(
            lambda session: enrolment.from_pad(session, request.max_prompts),
            lambda progress: send(api.EnrollResponse(progress=progress)),
            live_ink=request.live_ink,
        )
        await send(api.EnrollResponse(result=result))

    async def verify(self, request: api.VerifyRequest, caller: Caller, send: Send) -> None:
        verification = Verification(self._place, request, caller)
        result = None
        # A repeat needs no pad, but must not be told of a near miss that is still being settled.
        if self._station.busy and request.request_id != self._running:
            result = await asyncio.to_thread(verification.earlier_result)
            result = None if request.request_id == self._running else result

        def run(session: Session) -> api.VerifyResult:
            self._running = request.request_id
            try:
                return verification.run(session)
            finally:
                self._running = None

        result = result or await self._station.run(
            run,
            lambda progress: send(api.VerifyResponse(progress=progress)),
            live_ink=request.live_ink,
        )
        await send(api.VerifyResponse(result=result))

    def list_attempts(self, _: api.ListAttemptsRequest, caller: Caller) -> api.ListAttemptsResponse:
        response = api.ListAttemptsResponse()
        visible = (r for r in self._place.vault.recent.newest_first() if may_see(caller, r))
        for recent in islice(visible, _LISTED):
            response.attempts.add(
                request_id=recent.request_id,
                subject=recent.subject,
                outcome=recent.outcome,
                age_s=(self._place.vault.clock.running_ms() - recent.at_ms) // 1000,
            )
        return response

    def get_receipt(self, request: api.GetReceiptRequest, caller: Caller) -> api.GetReceiptResponse:
        from paraph.formats import serialise  # start-up should not pay for it

        wanted = request.format or api.PICTURE_FORMAT_PNG
        if wanted not in _PICTURES:
            raise InputError("a receipt's format must be PNG or SVG")
        recent = find_recent(self._place, request.request_id, caller)
        if recent.outcome != OUTCOME_ACCEPTED:
            raise NotReady("only an accepted signature can go on a receipt")
        name, media_type = _PICTURES[wanted]
        picture = serialise(decode_token(recent.token), name)
        entry = AuditEntry(
            action=Action.RECEIPT,
            actor=caller.actor,
            subject=recent.subject,
            request_id=recent.request_id,
        )
        self._place.vault.audit.append(entry)
        return api.GetReceiptResponse(picture=picture, media_type=media_type)
