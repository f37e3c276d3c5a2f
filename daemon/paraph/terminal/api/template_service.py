"""The RPCs that read and manage templates."""

from collections.abc import Callable
from contextlib import suppress

from paraph.audit_actions import Action
from paraph.errors import InputError, NotFound, NotReady
from paraph.roles import Caller
from paraph.rpc import paging
from paraph.service.template_info import template_info
from paraph.signature.codec import decode_token, pack_tokens, unpack_tokens
from paraph.signature.replay import fingerprint
from paraph.subjects import edits
from paraph.subjects.ids import canonical_id
from paraph.subjects.record import Record
from paraph.subjects.state import SubjectState, UnknownSubject
from paraph.terminal.context import TerminalContext, is_in_doubt, unavailable
from paraph.terminal.errors import TemplateChanged
from paraph.terminal.workflows.enrolment import Enrolment
from paraph.terminal.workflows.recent import find_recent
from paraph.terminal.workflows.references import References
from paraph.terminal.workflows.specimen import confirm
from paraph.v1 import terminal_pb2 as api
from paraph.v1.common_pb2 import OUTCOME_INCONCLUSIVE
from paraph.v1.evidence_pb2 import AuditEntry


class TemplateService:
    def __init__(self, place: TerminalContext) -> None:
        self._place = place

    def get_template(self, request: api.GetTemplateRequest, _: Caller) -> api.GetTemplateResponse:
        shelved = self._place.load(request.subject)
        return api.GetTemplateResponse(template=template_info(self._place.shelf, shelved))

    def list_templates(
        self, request: api.ListTemplatesRequest, _: Caller
    ) -> api.ListTemplatesResponse:
        response, size = api.ListTemplatesResponse(), paging.page_size(request.page_size)
        after = paging.position(request.page_token)
        for read, row in enumerate(self._place.vault.subjects.page(after, size, only="usable"), 1):
            if row.stored is None:
                response.damaged += 1
            else:
                with suppress(UnknownSubject):  # deleted a moment ago
                    response.templates.append(
                        template_info(self._place.shelf, SubjectState.parse(row.stored))
                    )
            response.next_page_token = str(row.position) if read == size else ""
        return response

    def confirm_enrolment(
        self, request: api.ConfirmEnrolmentRequest, caller: Caller
    ) -> api.ConfirmEnrolmentResponse:
        return api.ConfirmEnrolmentResponse(result=confirm(self._place, request, caller))

    def delete_template(
        self, request: api.DeleteTemplateRequest, caller: Caller
    ) -> api.DeleteTemplateResponse:
        place = self._place

        def without_way(record: Record) -> Record:
            way = next((way for way in record.ways[1:] if way.id.hex() == request.way), None)
            if way is None:
                raise NotFound("this template has no such added way", "see `paraph template show`")
            return edits.with_retired(record, place.id, way.id)

        if request.way:
            self._change(request.subject, Action.DELETE_WAY, caller, without_way)
            return api.DeleteTemplateResponse()
        with place.vault.transaction():
            before = place.load_to_overwrite(request.subject)
            record = before.record if before else Record(request.subject)
            if before and before.pending:
                before = place.shelf.put_pending(before, None)
            elif before and not (record.active or is_in_doubt(record)):
                raise unavailable(record)
            place.shelf.put(before, edits.with_template_deleted(record, place.id))
            self._audit(Action.DELETE, caller, request.subject)
        return api.DeleteTemplateResponse()

    def import_template(
        self, request: api.ImportTemplateRequest, caller: Caller
    ) -> api.ImportTemplateResponse:
        enrolment = Enrolment(
            self._place,
            caller,
            request.subject,
            len(request.tokens),
            replace=request.replace,
            branches=request.branches,
            another_way=request.another_way,
        )
        result = enrolment.from_tokens(request.tokens, dry_run=request.dry_run)
        return api.ImportTemplateResponse(result=result)

    def export_template(
        self, request: api.ExportTemplateRequest, caller: Caller
    ) -> api.ExportTemplateResponse:
        shelved = self._change(request.subject, Action.EXPORT, caller, lambda record: record)
        record = shelved.record
        (enrolled, adapted), *others = (References.of(record, w).messages() for w in record.ways)
        return api.ExportTemplateResponse(
            template=template_info(self._place.shelf, shelved),
            enrolled=enrolled,
            adapted=adapted,
            ways=[api.ExportedWay(enrolled=first, adapted=later) for first, later in others],
        )

    def add_reference(
        self, request: api.AddReferenceRequest, caller: Caller
    ) -> api.AddReferenceResponse:
        place = self._place
        recent = find_recent(place, request.request_id, caller)
        token = recent.token
        if recent.outcome != OUTCOME_INCONCLUSIVE:
            raise NotReady("only an inconclusive signature can be added to a template")

        def add(record: Record) -> Record:
            place.usable(record)
            way = next((way for way in record.ways if way.id == recent.enrolment), None)
            if way is None:
                raise TemplateChanged
            if any(unpack_tokens(each) == [token] for each in References.of(record, way).adapted):
                return record
            packed, at = pack_tokens([token]), place.vault.clock.moment()
            record = edits.with_adaptation(record, place.id, way, packed, place.origin, at)
            record = edits.with_mark(record, place.id, fingerprint(decode_token(token)))
            return edits.with_failures_forgiven(record, place.id)  # the manager has checked ID

        shelved = self._change(
            recent.subject, Action.ADD_REFERENCE, caller, add, request.request_id
        )
        return api.AddReferenceResponse(template=template_info(place.shelf, shelved))

    def revert_template(
        self, request: api.RevertTemplateRequest, caller: Caller
    ) -> api.RevertTemplateResponse:
        def revert(record: Record) -> Record:
            return edits.with_adaptations_reversed(record, self._place.id)

        shelved = self._change(request.subject, Action.REVERT, caller, revert)
        return api.RevertTemplateResponse(template=template_info(self._place.shelf, shelved))

    def unlock(self, request: api.UnlockRequest, caller: Caller) -> api.UnlockResponse:
        def forgive(record: Record) -> Record:
            return edits.with_failures_forgiven(record, self._place.id)

        if request.terminal:
            with self._place.vault.transaction():
                self._place.guard.unlock()
                self._audit(Action.UNLOCK_TERMINAL, caller, "")
        elif request.HasField("subject"):
            self._change(request.subject, Action.UNLOCK, caller, forgive)
        else:
            raise InputError("name a subject to unlock, or the terminal")
        return api.UnlockResponse()

    def _change(
        self,
        subject: str,
        action: Action,
        caller: Caller,
        edit: Callable[[Record], Record],
        request_id: str = "",
    ) -> SubjectState:
        with self._place.vault.transaction():
            before = self._place.load(subject)
            if not before.record.active:
                raise unavailable(before.record)
            self._audit(action, caller, subject, request_id)
            return self._place.shelf.put(before, edit(before.record))

    def _audit(self, action: Action, caller: Caller, subject: str, request_id: str = "") -> None:
        entry = AuditEntry(
            action=action, actor=caller.actor, subject=canonical_id(subject), request_id=request_id
        )
        self._place.vault.audit.append(entry)
