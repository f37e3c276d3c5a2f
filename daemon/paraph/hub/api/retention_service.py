"""The RPCs that hold and destroy evidence."""

import asyncio
import os

from paraph.errors import InputError, NotFound
from paraph.hub.context import HubContext
from paraph.hub.links import Links
from paraph.hub.workflows.retention import Retention
from paraph.roles import Caller
from paraph.rpc import paging
from paraph.store.tables.holds import Holds
from paraph.subjects.ids import check_id, check_subject
from paraph.v1 import retention_pb2 as api

SERVICE = api.DESCRIPTOR.services_by_name["RetentionService"]

MAX_REASON_LENGTH = 200


class RetentionService:
    def __init__(self, office: HubContext, links: Links) -> None:
        self._office, self._links = office, links
        self._retention, self._holds = Retention(office), Holds(office.vault)

    def place_hold(self, request: api.PlaceHoldRequest, caller: Caller) -> api.PlaceHoldResponse:
        if bool(request.subject) == bool(request.request_id):
            raise InputError("a hold names either a subject or a request")
        if len(request.reason) > MAX_REASON_LENGTH:
            raise InputError(f"the reason must have at most {MAX_REASON_LENGTH} characters")
        hold = api.Hold(
            id=os.urandom(6).hex(),
            subject=request.subject and check_subject(request.subject),
            request_id=request.request_id and check_id(request.request_id, "the request id"),
            reason=request.reason,
            actor=caller.actor,
            at=self._office.vault.clock.moment(),
        )
        return api.PlaceHoldResponse(
            hold=hold, records=self._retention.set_hold(hold, caller.actor)
        )

    def release_hold(
        self, request: api.ReleaseHoldRequest, caller: Caller
    ) -> api.ReleaseHoldResponse:
        hold = next((h for h in self._holds.every() if h.id == request.id and not h.released), None)
        if hold is None:
            raise NotFound("no hold in force has that id", "see `paraph hub hold --list`")
        hold.released = True
        self._retention.set_hold(hold, caller.actor)
        return api.ReleaseHoldResponse(hold=hold)

    def list_holds(self, request: api.ListHoldsRequest, _: Caller) -> api.ListHoldsResponse:
        # Released ones keep their places, so a release between two pages hides nothing.
        every, start = self._holds.every(), paging.position(request.page_token)
        end = start + paging.MAX_PAGE
        return api.ListHoldsResponse(
            holds=[hold for hold in every[start:end] if not hold.released],
            next_page_token=str(end) if end < len(every) else "",
        )

    async def destroy_evidence(
        self, request: api.DestroyEvidenceRequest, caller: Caller
    ) -> api.DestroyEvidenceResponse:
        subject = check_subject(request.subject)
        destroyed = await asyncio.to_thread(self._retention.destroy, subject, caller.actor)
        self._links.nudge()
        response = await self._links.once_confirmed(lambda: self._report(subject))
        response.destroyed = destroyed
        return response

    def _report(self, subject: str) -> api.DestroyEvidenceResponse:
        response = api.DestroyEvidenceResponse(on_hold=self._retention.remaining(subject).on_hold)
        for member in (stored.member for stored in self._office.members.terminals()):
            if self._retention.owes(member.id, subject):
                names = response.unreachable if member.revoked else response.unconfirmed
                names.append(member.name)
        return response
