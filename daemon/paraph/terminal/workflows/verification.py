"""One verification, from the request to the committed verdict."""

import uuid
from contextlib import suppress
from hashlib import sha256

from paraph.audit_actions import Action
from paraph.errors import InputError
from paraph.pad import pad
from paraph.pad.errors import PadError
from paraph.roles import Caller
from paraph.signature.adaptation import MIN_INTERVAL_S
from paraph.signature.codec import pack_tokens
from paraph.signature.matcher import MatchResult
from paraph.subjects import edits
from paraph.subjects.ids import check_id, check_subject
from paraph.subjects.record import Record
from paraph.subjects.state import SubjectState, whole_seconds
from paraph.terminal.context import TerminalContext
from paraph.terminal.errors import AwaitingSpecimen, RequestIdReused, TemplateChanged
from paraph.terminal.workflows.pad_scheduler import Session
from paraph.terminal.workflows.pending_match import PendingMatch
from paraph.v1.common_pb2 import (
    OUTCOME_LOCKED,
    OUTCOME_RETRY,
    SECURITY_LEVEL_STANDARD,
    Outcome,
    SecurityLevel,
)
from paraph.v1.evidence_pb2 import AuditEntry, EvidenceContent, EvidenceStatement, Judgement
from paraph.v1.store_pb2 import RecentAttempt, StoredAttempt
from paraph.v1.terminal_pb2 import VerifyRequest, VerifyResult

MAX_TEXT_LENGTH = 2000
MAX_RETENTION_DAYS = 36_600

ADVICE = {
    "accepted": "the signature matches",
    "inconclusive": "the signature is not a clear match; check the customer's other ID",
    "rejected": "the signature does not match; do not proceed on it",
    "replay": "this is a copy of an earlier signature; do not proceed, and tell a manager",
}
_ONE_MORE = "one more signature may settle it"
_FAILURES = ("inconclusive", "rejected", "replay")
_FOR_CUSTOMER = {"accepted": pad.Outcome.ACCEPTED, "retry": pad.Outcome.TRY_AGAIN}


class Verification:
    def __init__(self, place: TerminalContext, request: VerifyRequest, caller: Caller) -> None:
        self._subject = check_subject(request.subject)
        _check(request)
        self._place, self._request, self._caller = place, request, caller
        self._id = request.request_id or str(uuid.uuid4())
        asked = request.level or SECURITY_LEVEL_STANDARD
        floor = SecurityLevel.Value(f"SECURITY_LEVEL_{place.config.security_floor.upper()}")
        self._level = max(asked, floor)
        meaning = VerifyRequest(
            subject=request.subject,
            text=request.text,
            require_display=request.require_display,
            document_sha256=request.document_sha256,
            level=asked,
            retention_days=request.retention_days,
        )
        self._digest = sha256(meaning.SerializeToString()).digest()

    def earlier_result(self) -> VerifyResult | None:
        attempt = self._place.vault.attempts.get(self._id)
        if attempt and attempt.request_digest != self._digest:
            if not attempt.subject:  # its customer has gone, which says more if this is the same
                self._place.usable(self._place.load(self._subject).record)
            raise RequestIdReused
        return attempt.result if attempt and attempt.HasField("result") else None

    def run(self, session: Session) -> VerifyResult:
        place = self._place
        if earlier := self.earlier_result():
            return earlier
        place.vault.disk.require_room()
        place.guard.settle_interrupted()
        with place.vault.transaction():
            shelved, writes = place.load(self._subject), place.vault.subjects.writes
        if shelved.pending and not shelved.record.active:
            raise AwaitingSpecimen
        place.usable(shelved.record)
        if locked := self._locked(shelved):
            place.guard.audit_locked_call(shelved, self._entry("locked"))
            return locked
        level = SecurityLevel.Name(self._level).rpartition("_")[2].lower()
        local_marks = place.vault.attempts.recent_fingerprints(self._subject)
        pending = PendingMatch(shelved.record, place.model, level, local_marks)

        result = self._attempt(session, pending, shelved, writes)
        if pending.first and (self._request.max_prompts or (1 if place.config.virtual else 2)) > 1:
            # If the second comes to nothing, the verdict on the first stands.
            with suppress(PadError, TemplateChanged):
                with place.vault.transaction():
                    now, writes = place.load(self._subject), place.vault.subjects.writes
                if _same_references(shelved.record, now.record) and not self._locked(now):
                    second = self._attempt(session, pending, now, writes)
                    if second.outcome not in (OUTCOME_RETRY, OUTCOME_LOCKED):
                        return second
            session.outcome = pad.Outcome.SEE_TELLER
        return result

    def _attempt(
        self, session: Session, pending: PendingMatch, shelved: SubjectState, writes: int
    ) -> VerifyResult:
        """`shelved` is current for as long as the vault's count of `writes` stands."""
        place, capture = self._place, self._capture(session, pending)
        with place.vault.transaction():
            # A sync may have brought an erasure, or failures elsewhere, during the signing.
            now = shelved if place.vault.subjects.writes == writes else place.load(self._subject)
            if not _same_references(shelved.record, now.record):
                self._abandon("template-changed")
            elif locked := self._locked(now):
                self._abandon("locked")
                return locked
            elif pending.first and pending.sample.problem:
                self._abandon("retry")
                return self._result("retry", pending.sample.problem)
            else:
                return self._judge(now, pending, capture, session)
        raise TemplateChanged

    def _capture(self, session: Session, pending: PendingMatch) -> pad.Capture:
        counted = False

        def count() -> None:
            nonlocal counted
            self._place.guard.begin(self._entry(""))
            counted = True

        again = pending.first is not None
        prompt = pad.Prompt(self._request.text, self._request.require_display, again=again)
        try:
            return session.capture(
                prompt, note=_ONE_MORE if again else "", on_ready=count, on_token=pending.take
            )
        except PadError as error:
            if counted:
                self._abandon(error.reason)
            raise

    def _abandon(self, outcome: str) -> None:
        """The attempt revealed nothing, so it does not count."""
        with self._place.vault.transaction():
            self._place.guard.end(failed=False)
            self._place.vault.audit.append(self._entry(outcome))

    def _locked(self, shelved: SubjectState) -> VerifyResult | None:
        subject_ms = self._place.shelf.locked_for_ms(shelved)
        wait_s = whole_seconds(max(subject_ms, self._place.guard.locked_for_ms()))
        if not wait_s:
            return None
        whose = "this customer" if subject_ms else "this terminal"
        result = self._result(
            "locked", f"too many failures for {whose}; wait {wait_s} s, or ask a manager to unlock"
        )
        result.retry_after_s = wait_s
        return result

    def _judge(
        self, before: SubjectState, pending: PendingMatch, capture: pad.Capture, session: Session
    ) -> VerifyResult:
        """Store the verdict, with all that follows from it."""
        place, record, sample = self._place, before.record, pending.sample
        judged = pending.judged(record)
        outcome = judged.verdict if judged else "retry" if sample.problem else "replay"
        nearest = judged.way if judged else 0
        way, references = pending.ways[nearest], pending.references[nearest]
        result = self._result(outcome, sample.problem or ADVICE[outcome])
        result.text_displayed = capture.text_displayed
        entry = self._entry(outcome)
        entry.retention_days = self._request.retention_days
        content = EvidenceContent(
            text=self._request.text,
            lost_reports=capture.lost_reports,
            token=sample.message,
            enrolled=references.enrolled,
            adapted=references.adapted,
        )
        if outcome in _FAILURES:
            record = edits.with_failure(record, place.id)
        elif outcome == "accepted":
            record = edits.with_failures_forgiven(record, place.id)
            for mark in filter(None, (pending.first_fingerprint, pending.fingerprint)):
                record = edits.with_mark(record, place.id, mark)
        if judged:
            content.judgement.CopyFrom(self._judgement(judged, pending, before.record))
            entry.detail = f"model {judged.model_version}"
            if pending.first:
                entry.detail += "; second signature"
            if judged.near_miss:
                pending.expect_second(judged)
            if judged.confident and sample.message and self._may_adapt(before):
                packed, at = pack_tokens([sample.message]), place.vault.clock.moment()
                record = edits.with_adaptation(record, place.id, way, packed, place.origin, at)
                entry.detail += "; added to the template"
        place.shelf.put(before, record)
        place.guard.end(failed=outcome in _FAILURES)
        statement = EvidenceStatement(
            document_sha256=self._request.document_sha256,
            text_displayed=result.text_displayed,
            origin=place.origin,
        )
        result.audit_sequence = place.witness(entry, statement, content)
        attempt = StoredAttempt(
            subject=self._subject,
            request_digest=self._digest,
            result=None if sample.problem else result,  # after a poor capture the request goes on
            fingerprint=pending.fingerprint,
        )
        place.vault.attempts.put(self._id, attempt)
        recent = RecentAttempt(
            request_id=self._id,
            subject=self._subject,
            actor=self._caller.actor,
            outcome=result.outcome,
            token=sample.message if outcome in ("accepted", "inconclusive") else None,
            enrolment=way.id,
        )
        place.vault.recent.put(recent)
        session.outcome = _FOR_CUSTOMER.get(outcome, pad.Outcome.SEE_TELLER)
        return result

    def _may_adapt(self, shelved: SubjectState) -> bool:
        last_ms, now_ms = shelved.adapted_at_ms, self._place.vault.clock.running_ms()
        due = last_ms is None or now_ms - last_ms >= MIN_INTERVAL_S * 1000
        return due and self._place.config.adapt

    def _judgement(self, judged: MatchResult, pending: PendingMatch, record: Record) -> Judgement:
        return Judgement(
            model_version=judged.model_version,
            level=self._level,
            earlier_failures=pending.earlier_failures(record),
            ways=len(pending.ways),
            first_distance=pending.first.distance if pending.first else 0,
            first_accept_below=pending.first.accept_below if pending.first else 0,
            distance=judged.distance,
            accept_below=judged.accept_below,
            reject_above=judged.reject_above,
            aspects={
                name: amount
                for name, amount in judged.aspects.items()
                if name != "pressure" or judged.pressure_compared
            },
        )

    def _result(self, outcome: str, advice: str) -> VerifyResult:
        return VerifyResult(
            outcome=Outcome.Value(f"OUTCOME_{outcome.upper()}"),
            advice=advice,
            request_id=self._id,
            level=self._level,
        )

    def _entry(self, outcome: str) -> AuditEntry:
        return AuditEntry(
            action=Action.VERIFY,
            actor=self._caller.actor,
            subject=self._subject,
            request_id=self._id,
            outcome=outcome,
        )


def _same_references(before: Record, now: Record) -> bool:
    """A new adaptation does not matter, but a reversal does: it distrusts what was just used."""
    if not (now.active and {way.id for way in before.ways} <= {way.id for way in now.ways}):
        return False
    return before.round_of(now.active.id) == now.round_of(now.active.id)


def _check(request: VerifyRequest) -> None:
    if request.request_id:
        check_id(request.request_id, "the request id")
    if len(request.text) > MAX_TEXT_LENGTH:
        raise InputError(f"the text must have at most {MAX_TEXT_LENGTH:,} characters")
    if len(request.document_sha256) not in (0, 32):
        raise InputError("document_sha256 must be the 32 bytes of a SHA-256 digest")
    if request.retention_days > MAX_RETENTION_DAYS:
        raise InputError(f"evidence is kept for at most {MAX_RETENTION_DAYS:,} days")
    if request.level not in SecurityLevel.values():
        raise InputError("the security level must be low, standard or high")
