"""What every signed transaction has: a request that can be repeated, evidence, and a receipt."""

import uuid
from typing import Any, NamedTuple

from paraph.audit_actions import Action
from paraph.errors import InputError, NotFound, NotReady
from paraph.outcomes import Level, SigningOutcome
from paraph.pad.pad import Capture
from paraph.roles import Caller, Role
from paraph.signature.codec import decode_token
from paraph.subjects.ids import check_id
from paraph.terminal.context import TerminalContext
from paraph.terminal.errors import RequestIdReused
from paraph.terminal.workflows.lookup import load, require_usable
from paraph.terminal.workflows.witness import witness
from paraph.v1.evidence_pb2 import AuditEntry, EvidenceContent, EvidenceStatement
from paraph.v1.store_pb2 import RecentAttempt, StoredAttempt
from paraph.v1.terminal_pb2 import VerifyResult

MAX_TEXT_LENGTH = 2000
MAX_RETENTION_DAYS = 36_600

_KEPT_FOR_LATER = (SigningOutcome.ACCEPTED, SigningOutcome.INCONCLUSIVE)


class SigningRequest(NamedTuple):
    """What a customer is asked to sign."""

    subject: str
    request_id: str
    digest: bytes  # of all that a repeat must keep the same
    text: str
    require_display: bool
    document_sha256: bytes
    retention_days: int
    max_prompts: int
    level: Level


class SigningResult(NamedTuple):
    """What the teller is told. It holds no score."""

    outcome: SigningOutcome
    advice: str
    request_id: str
    level: Level
    text_displayed: bool = False
    retry_after_s: int = 0
    audit_sequence: int = 0

    def stored(self) -> VerifyResult:
        """The vault keeps it in the form in which it is sent."""
        enums: dict[str, Any] = {"outcome": self.outcome.wire, "level": self.level.wire}
        return VerifyResult(**self._asdict() | enums)


class SigningWorkflow:
    """One request's bookkeeping. A subclass asks for the signature, and decides the outcome."""

    action: Action

    def __init__(self, context: TerminalContext, request: SigningRequest, caller: Caller) -> None:
        if request.request_id:
            check_id(request.request_id, "the request id")
        if len(request.text) > MAX_TEXT_LENGTH:
            raise InputError(f"the text must have at most {MAX_TEXT_LENGTH:,} characters")
        if len(request.document_sha256) not in (0, 32):
            raise InputError("document_sha256 must be the 32 bytes of a SHA-256 digest")
        if request.retention_days > MAX_RETENTION_DAYS:
            raise InputError(f"evidence is kept for at most {MAX_RETENTION_DAYS:,} days")
        self._context, self._request, self._caller = context, request, caller
        self._id = request.request_id or str(uuid.uuid4())

    def earlier_result(self) -> SigningResult | None:
        attempt = self._context.vault.attempts.get(self._id)
        if attempt and attempt.request_digest != self._request.digest:
            if not attempt.subject:  # its customer has gone, which says more if this is the same
                require_usable(self._context, load(self._context, self._request.subject).record)
            raise RequestIdReused
        if not (attempt and attempt.HasField("result")):
            return None
        was = attempt.result
        outcome, level = SigningOutcome.from_wire(was.outcome), Level.from_wire(was.level)
        return SigningResult(
            outcome, was.advice, self._id, level, was.text_displayed, 0, was.audit_sequence
        )

    def _entry(self, outcome: str) -> AuditEntry:
        return AuditEntry(
            action=self.action,
            actor=self._caller.actor,
            subject=self._request.subject,
            request_id=self._id,
            outcome=outcome,
        )

    def _conclude(
        self,
        result: SigningResult,
        capture: Capture,
        entry: AuditEntry,
        content: EvidenceContent,
        fingerprint: bytes,
        way: bytes = b"",
    ) -> SigningResult:
        """Store the evidence, and what a repeat and a receipt will need. In a transaction."""
        context, request, displayed = self._context, self._request, capture.text_displayed
        entry.retention_days = request.retention_days
        content.text, content.lost_reports = request.text, capture.lost_reports
        statement = EvidenceStatement(
            document_sha256=request.document_sha256, text_displayed=displayed, origin=context.origin
        )
        sequence = witness(context, entry, statement, content)
        result = result._replace(text_displayed=displayed, audit_sequence=sequence)
        goes_on = result.outcome is SigningOutcome.RETRY
        attempt = StoredAttempt(
            subject=request.subject,
            request_digest=request.digest,
            result=None if goes_on else result.stored(),
            fingerprint=fingerprint,
        )
        context.vault.attempts.put(self._id, attempt)
        recent = RecentAttempt(
            request_id=self._id,
            subject=request.subject,
            actor=self._caller.actor,
            outcome=result.outcome.wire,
            token=content.token if result.outcome in _KEPT_FOR_LATER else None,
            enrolment=way,
        )
        context.vault.recent.put(recent)
        return result


def may_see(caller: Caller, attempt: RecentAttempt) -> bool:
    return caller.role is not Role.TELLER or caller.actor == attempt.actor


def find_recent(context: TerminalContext, request_id: str, caller: Caller) -> RecentAttempt:
    attempt = context.vault.recent.get(request_id)
    if attempt is None or not may_see(caller, attempt):
        raise NotFound("that request is not among your attempts of the last hour")
    return attempt


def receipt(context: TerminalContext, request_id: str, caller: Caller, format_name: str) -> bytes:
    """A picture of the signature."""
    from paraph.formats import serialise  # start-up should not pay for it

    recent = find_recent(context, request_id, caller)
    if recent.outcome != SigningOutcome.ACCEPTED.wire:
        raise NotReady("only an accepted signature can go on a receipt")
    picture = serialise(decode_token(recent.token), format_name)
    entry = AuditEntry(action=Action.RECEIPT, actor=caller.actor, subject=recent.subject)
    entry.request_id = recent.request_id
    context.vault.audit.append(entry)
    return picture
