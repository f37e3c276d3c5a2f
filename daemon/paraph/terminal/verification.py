"""One verification, from the request to the committed verdict."""

import uuid
from hashlib import sha256

from paraph.errors import InputError
from paraph.pad import pad
from paraph.pad.errors import PadError
from paraph.rpc.roles import Caller
from paraph.rpc.statuses import kebab
from paraph.signature.adaptation import MIN_INTERVAL_S
from paraph.signature.matcher import MatchResult
from paraph.subjects import edits
from paraph.subjects.ids import check_id
from paraph.subjects.record import Record
from paraph.sync.shelf import Shelved, whole_seconds
from paraph.terminal.errors import AwaitingSpecimen, RequestIdReused, TemplateChanged
from paraph.terminal.reading import Reading
from paraph.terminal.recent import RecentAttempts
from paraph.terminal.references import References, Sample
from paraph.terminal.station import Session
from paraph.terminal.workplace import Workplace
from paraph.v1.common_pb2 import SECURITY_LEVEL_STANDARD, Outcome, SecurityLevel
from paraph.v1.evidence_pb2 import AuditEntry, EvidenceContent, EvidenceStatement, Judgement
from paraph.v1.store_pb2 import StoredAttempt
from paraph.v1.terminal_pb2 import VerifyRequest, VerifyResult
from paraph.vault.tokens import pack_tokens

MAX_TEXT_LENGTH = 2000

ADVICE = {
    "accepted": "the signature matches",
    "inconclusive": "the signature is not a clear match; check the customer's other ID",
    "rejected": "the signature does not match; do not proceed on it",
    "replay": "this is a copy of an earlier signature; do not proceed, and tell a manager",
}
_FAILURES = ("inconclusive", "rejected", "replay")
_FOR_CUSTOMER = {"accepted": pad.Outcome.ACCEPTED, "retry": pad.Outcome.TRY_AGAIN}


class Verification:
    def __init__(
        self, place: Workplace, recent: RecentAttempts, request: VerifyRequest, caller: Caller
    ) -> None:
        _check(request)
        self._place, self._recent, self._request, self._caller = place, recent, request, caller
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
        )
        self._digest = sha256(meaning.SerializeToString()).digest()

    def earlier_result(self) -> VerifyResult | None:
        attempt = self._place.vault.attempts.get(self._id)
        if attempt and attempt.request_digest != self._digest:
            raise RequestIdReused
        return attempt.result if attempt and attempt.HasField("result") else None

    def run(self, session: Session) -> VerifyResult:
        place, request = self._place, self._request
        if earlier := self.earlier_result():
            return earlier
        place.guard.settle_interrupted()
        with place.vault.transaction():
            shelved, writes = place.load(request.subject), place.vault.subjects.writes
        if shelved.pending and not shelved.record.active:
            raise AwaitingSpecimen
        place.usable(shelved.record)
        if locked := self._locked(shelved):
            place.vault.audit.append(self._entry("locked"))
            return locked
        references = References.of(shelved.record)
        template, known = references.prepare(place.model)
        known += place.vault.attempts.recent_fingerprints(request.subject)
        level = SecurityLevel.Name(self._level).rpartition("_")[2].lower()
        reading = Reading(template, known, level, shelved.record.failures)

        capture = self._capture(session, reading)
        sample = reading.sample
        content = EvidenceContent(
            text=request.text,
            lost_reports=capture.lost_reports,
            token=sample.message,
            enrolled=references.enrolled,
            adapted=references.adapted,
        )
        with place.vault.transaction():
            # A sync may have brought an erasure, or failures elsewhere, during the signing.
            now = shelved if place.vault.subjects.writes == writes else place.load(request.subject)
            unchanged = _same_references(shelved.record, now.record)
            result = self._locked(now) if unchanged else None
            if result or not unchanged:
                self._abandon("locked" if unchanged else "template-changed")
            else:
                judged = reading.judged(now.record.failures)
                outcome = judged.verdict if judged else "retry" if sample.problem else "replay"
                result = self._result(outcome, sample.problem or ADVICE[outcome])
                result.text_displayed = capture.text_displayed
                self._record(now, sample, reading.fingerprint, judged, result, content)
                session.outcome = _FOR_CUSTOMER.get(outcome, pad.Outcome.SEE_TELLER)
        if result is None:
            raise TemplateChanged
        self._recent.add(self._id, request.subject, result, sample.message, now.record)
        return result

    def _capture(self, session: Session, reading: Reading) -> pad.Capture:
        counted = False

        def count() -> None:
            nonlocal counted
            self._place.guard.begin(self._entry(""))
            counted = True

        prompt = pad.Prompt(self._request.text, self._request.require_display)
        try:
            return session.capture(prompt, on_ready=count, on_token=reading.take)
        except PadError as error:
            if counted:
                self._abandon(kebab(type(error).__name__))
            raise

    def _abandon(self, outcome: str) -> None:
        """The attempt revealed nothing, so it does not count."""
        with self._place.vault.transaction():
            self._place.guard.end(failed=False)
            self._place.vault.audit.append(self._entry(outcome))

    def _locked(self, shelved: Shelved) -> VerifyResult | None:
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

    def _record(
        self,
        before: Shelved,
        sample: Sample,
        mark: bytes,
        judged: MatchResult | None,
        result: VerifyResult,
        content: EvidenceContent,
    ) -> None:
        place, record = self._place, before.record
        entry = self._entry(Outcome.Name(result.outcome).rpartition("_")[2].lower())
        if entry.outcome in _FAILURES:
            record = edits.with_failure(record, place.id)
        elif entry.outcome == "accepted":
            record = edits.with_failures_forgiven(record, place.id)
        if judged:
            content.judgement.CopyFrom(self._judgement(judged, before.record.failures))
            entry.detail = f"model {judged.model_version}"
            if judged.confident and sample.message and self._may_adapt(before):
                packed, at = pack_tokens([sample.message]), place.vault.clock.moment()
                record = edits.with_adaptation(record, place.id, packed, place.origin, at)
                entry.detail += "; added to the template"
        place.shelf.put(before, record)
        place.guard.end(failed=entry.outcome in _FAILURES)
        statement = EvidenceStatement(
            document_sha256=self._request.document_sha256,
            text_displayed=result.text_displayed,
            origin=place.origin,
        )
        result.audit_sequence = place.witness(entry, statement, content)
        attempt = StoredAttempt(
            subject=record.subject,
            request_digest=self._digest,
            result=None if sample.problem else result,  # after a poor capture the request goes on
            fingerprint=mark,
        )
        place.vault.attempts.put(self._id, attempt)

    def _may_adapt(self, shelved: Shelved) -> bool:
        last_ms, now_ms = shelved.adapted_at_ms, self._place.vault.clock.running_ms()
        due = last_ms is None or now_ms - last_ms >= MIN_INTERVAL_S * 1000
        return due and self._place.config.adapt

    def _judgement(self, judged: MatchResult, earlier_failures: int) -> Judgement:
        return Judgement(
            model_version=judged.model_version,
            level=self._level,
            earlier_failures=earlier_failures,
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
            action="verify",
            actor=self._caller.actor,
            subject=self._request.subject,
            request_id=self._id,
            outcome=outcome,
        )


def _same_references(before: Record, now: Record) -> bool:
    """A new adaptation does not matter, but a reversal does: it distrusts what was just used."""
    if not (before.active and now.active and before.active.id == now.active.id):
        return False
    return before.round_of(now.active.id) == now.round_of(now.active.id)


def _check(request: VerifyRequest) -> None:
    check_id(request.subject)
    if request.request_id:
        check_id(request.request_id, "the request id")
    if len(request.text) > MAX_TEXT_LENGTH:
        raise InputError(f"the text must have at most {MAX_TEXT_LENGTH:,} characters")
    if len(request.document_sha256) not in (0, 32):
        raise InputError("document_sha256 must be the 32 bytes of a SHA-256 digest")
    if request.level not in SecurityLevel.values():
        raise InputError("the security level must be low, standard or high")
