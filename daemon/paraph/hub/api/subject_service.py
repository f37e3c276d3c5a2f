"""The RPCs about customers: held enrolments, scope, erasure, and who was sent what."""

import asyncio
import os

from paraph.audit_actions import Action
from paraph.errors import Damaged, NotFound, NotReady
from paraph.hub.context import HubContext
from paraph.hub.links import Links
from paraph.hub.workflows.retention import Retention
from paraph.roles import Caller
from paraph.rpc import paging
from paraph.rpc.admission import OtherBranch
from paraph.service.template_info import template_info
from paraph.store.sqlite.replaced import still_holding
from paraph.subjects import edits
from paraph.subjects.ids import canonical_id, check_subject
from paraph.subjects.record import Record
from paraph.subjects.state import SubjectState, UnknownSubject, unknown
from paraph.sync.hub.record_exchange import EVERYWHERE
from paraph.v1 import hub_pb2 as api
from paraph.v1.record_pb2 import Erasure
from paraph.v1.store_pb2 import JournalEntry, StoredMember
from paraph.v1.terminal_pb2 import TemplateInfo


class SubjectService:
    def __init__(self, office: HubContext, links: Links) -> None:
        self._office, self._links = office, links

    def get_subject(self, request: api.GetSubjectRequest, caller: Caller) -> api.GetSubjectResponse:
        shelved = self._load(request.subject)
        if not caller.works_at(shelved.record.branches):
            raise OtherBranch("this customer is limited to other branches than this certificate's")
        template = template_info(self._office.shelf, shelved)
        return api.GetSubjectResponse(template=template)

    def list_held(self, request: api.ListHeldRequest, _: Caller) -> api.ListHeldResponse:
        response, after = api.ListHeldResponse(), paging.position(request.page_token)
        for row in self._office.vault.subjects.page(after, paging.DEFAULT_PAGE, only="held"):
            response.next_page_token = str(row.position)
            if row.stored and (shelved := SubjectState.parse(row.stored)).record.needs_manager:
                response.templates.append(template_info(self._office.shelf, shelved))
        return response

    def resolve(self, request: api.ResolveRequest, caller: Caller) -> api.ResolveResponse:
        office, hub = self._office, self._office.vault.signer.id
        with office.vault.transaction():
            before = self._load(request.subject)
            record = before.record
            choices = record.held + ([] if request.approve else record.of_kind("suspension"))
            held = next((known for known in choices if known.id.hex() == request.enrolment), None)
            if held is None:
                raise NotFound(
                    "no such enrolment is held for this subject", "see `paraph hub held`"
                )
            if request.approve:
                if record.has_customer and record.ruling.enrolment != held.id:
                    record = edits.with_retired(record, hub, record.ruling.enrolment)
                record = edits.with_suspensions_lifted(record, hub)
                record = edits.with_failures_forgiven(record, hub)
                record = office.records.ruled(record, held.id, record.scope_for(held.samples))
            else:
                record = office.records.stamped(edits.with_retired(record, hub, held.id))
            action = Action.APPROVE if request.approve else Action.DISCARD
            office.audit(action, caller, canonical_id(request.subject), request.enrolment)
            return api.ResolveResponse(template=self._store(before, record))

    def set_scope(self, request: api.SetScopeRequest, caller: Caller) -> api.SetScopeResponse:
        office = self._office
        with office.vault.transaction():
            before = self._load(request.subject)
            if not before.record.ruling.revision:  # a deleted template keeps its scope
                raise unknown(before.record)
            known = {stored.member.branch for stored in office.members.terminals()}
            if strangers := sorted(set(request.branches) - known):
                raise NotFound(f"no terminal is in the branch {strangers[0][:64]!r}")
            enrolment = before.record.ruling.enrolment
            record = office.records.ruled(before.record, enrolment, request.branches)
            scope = " ".join(record.branches) or EVERYWHERE
            office.audit(Action.SCOPE, caller, canonical_id(request.subject), scope)
            return api.SetScopeResponse(template=self._store(before, record))

    async def erase(self, request: api.EraseRequest, caller: Caller) -> api.EraseResponse:
        await asyncio.to_thread(self._leave_tombstone, check_subject(request.subject), caller)
        report = await self._links.once_confirmed(lambda: self._report(request.subject))
        return api.EraseResponse(was_known=not report.never_known, report=report)

    def get_erasure(self, request: api.GetErasureRequest, _: Caller) -> api.GetErasureResponse:
        return api.GetErasureResponse(report=self._report(check_subject(request.subject)))

    def list_exposed(self, request: api.ListExposedRequest, _: Caller) -> api.ListExposedResponse:
        terminal = self._office.members.get(request.terminal_id)
        if terminal is None:
            raise NotFound("no terminal has that id")
        response = api.ListExposedResponse()
        rows = self._office.vault.subjects.page(
            paging.position(request.page_token),
            paging.MAX_PAGE,
            known_by_change=terminal.offered_through,
        )
        for row in rows:
            response.next_page_token = str(row.position)
            if row.stored and self._was_exposed(Record.parse(row.stored.record), terminal):
                response.subjects.append(canonical_id(row.stored.record.subject))
        return response

    def _was_exposed(self, record: Record, terminal: StoredMember) -> bool:
        member = terminal.member
        if {EVERYWHERE, member.branch} & set(record.ruling.exposed_to):
            return True
        if any(known.fact.author == member.id for known in record.of_kind("enrolment")):
            return True
        # An erased subject's scope is gone, so assume the worst until the terminal confirms.
        erased_at = record.era and self._office.vault.subjects.erased_at_change(record.subject)
        return bool(erased_at and erased_at > terminal.complete_through)

    def _leave_tombstone(self, subject: str, caller: Caller) -> None:
        office = self._office
        with office.vault.transaction():
            before = self._load(subject)
            known = before.record.was_known
            erasure = Erasure(
                nonce=os.urandom(8), at=office.vault.clock.moment(), of_unknown=not known
            )
            tombstone = office.records.stating(before.record, erasure=erasure)
            office.records.store(before, tombstone)
            office.audit(Action.ERASE, caller, subject, "" if known else "no customer had this id")
            office.journal.append(JournalEntry(tombstone=tombstone.message()))

    def _report(self, subject: str) -> api.ErasureReport:
        office = self._office
        erased_at = office.vault.subjects.erased_at_change(subject)
        if erased_at is None:
            raise NotReady("this subject has not been erased")
        evidence = Retention(office).remaining(subject)
        report = api.ErasureReport(
            evidence_records=evidence.records,
            evidence_on_hold=evidence.on_hold,
            evidence_until_unix_ms=evidence.until_unix_ms,
            audit_entries=office.vault.audit.count_entries(subject),
            never_known=not self._load(subject).record.was_known,
            replaced_vaults=still_holding(office.vault, subject),
        )
        for stored in office.members.terminals():
            if stored.complete_through >= erased_at:
                report.confirmed.append(stored.member.name)
            elif stored.member.revoked:
                report.unreachable.append(stored.member.name)
            else:
                report.unconfirmed.append(stored.member.name)
        return report

    def _load(self, subject: str) -> SubjectState:
        try:
            return self._office.shelf.get(check_subject(subject))
        except Damaged:
            self._office.mend()
            return self._office.shelf.get(subject)

    def _store(self, before: SubjectState, record: Record) -> TemplateInfo | None:
        shelved = self._office.records.store(before, record)
        try:
            return template_info(self._office.shelf, shelved)
        except UnknownSubject:
            return None
