"""Settling an enrolment that waits for a specimen card. The manager's process compares them."""

from paraph.audit_actions import Action
from paraph.errors import InputError, NotFound
from paraph.roles import Caller
from paraph.service.template_info import pending_info, template_info
from paraph.subjects.ids import canonical_id
from paraph.terminal.context import TerminalContext
from paraph.terminal.errors import TemplateChanged
from paraph.terminal.workflows.enrolment import take_effect
from paraph.v1.evidence_pb2 import AuditEntry
from paraph.v1.terminal_pb2 import ConfirmEnrolmentRequest, EnrollResult, SpecimenCheck

MAX_REASON_LENGTH = 200

_MISMATCH = (
    "the signatures do not match the specimen card, so the template stays pending; after checking "
    "the customer's ID, a manager can run `paraph enroll SUBJECT --override REASON`"
)


def confirm(
    place: TerminalContext, request: ConfirmEnrolmentRequest, caller: Caller
) -> EnrollResult:
    reason = request.override_reason.strip()
    if max(len(reason), len(request.check.model_version)) > MAX_REASON_LENGTH:
        raise InputError(f"the reason must have at most {MAX_REASON_LENGTH} characters")
    with place.vault.transaction():
        shelved = place.load(request.subject)
        record, pending = shelved.record, shelved.pending
        if pending is None or pending_info(pending).id != request.enrolment:
            raise NotFound("this subject has no such pending enrolment", "enrol with --specimen")
        if pending.replaces != (record.active.id if record.active else b"") or (
            record.has_customer and not record.active
        ):
            raise TemplateChanged
        if request.HasField("check"):
            pending.check.CopyFrom(request.check)
        if len(pending.check.card_sha256) != 32:
            raise InputError(
                "the enrolment has not been compared with a card", "enrol with --specimen"
            )

        outcome = "matched" if pending.check.matches else "overridden" if reason else "mismatch"
        if outcome == "mismatch":
            shelved = place.shelf.put_pending(shelved, pending)
        else:
            pending.enrolment.card_checked = True
            shelved = take_effect(place, shelved, record, pending.enrolment)
        entry = AuditEntry(
            action=Action.SPECIMEN,
            actor=caller.actor,
            subject=canonical_id(request.subject),
            outcome=outcome,
            detail=_detail(pending.check, reason if outcome == "overridden" else ""),
        )
        place.vault.audit.append(entry)
    return EnrollResult(
        enrolled=outcome != "mismatch",
        refusal=_MISMATCH if outcome == "mismatch" else "",
        template=template_info(place.shelf, shelved),
    )


def _detail(check: SpecimenCheck, reason: str) -> str:
    card = check.card_sha256.hex()
    detail = f"card {card}, distance {check.distance:.3g}, model {check.model_version}"
    return f"{detail}; reason: {reason}" if reason else detail
