"""One enrolment, from the pad or from a manager's files."""

import os
from collections.abc import Sequence

from paraph.errors import InputError, NotAllowed
from paraph.pad.errors import PadError
from paraph.pad.pad import Outcome, Prompt
from paraph.rpc.certificates import holder_of
from paraph.rpc.roles import Caller, Role
from paraph.rpc.statuses import kebab
from paraph.signature import quality
from paraph.signature.replay import fingerprint, is_replay
from paraph.signature.template import MAX_ENROLLED
from paraph.subjects import edits
from paraph.subjects.ids import check_branches
from paraph.subjects.record import Record
from paraph.sync.shelf import Shelved
from paraph.terminal.errors import AlreadyEnrolled, AwaitingSpecimen, TemplateChanged
from paraph.terminal.references import Sample
from paraph.terminal.station import Session
from paraph.terminal.workplace import Workplace, unavailable
from paraph.v1 import common_pb2
from paraph.v1.evidence_pb2 import AuditEntry, EvidenceContent, EvidenceStatement
from paraph.v1.record_pb2 import Enrolment as EnrolmentFact
from paraph.v1.store_pb2 import PendingEnrolment
from paraph.v1.terminal_pb2 import EnrollResult
from paraph.vault.tokens import decode_token, encode_token, pack_tokens

DEFAULT_SAMPLES = 5
MAX_POOR_CAPTURES = 5

_COPY = "this is a copy of an earlier sample; each must be signed afresh"
_OUTLIER = "one sample was unlike the others; ask for one more"


class Enrolment:
    def __init__(
        self,
        place: Workplace,
        caller: Caller,
        subject: str,
        samples: int,
        *,
        replace: bool,
        branches: Sequence[str],
        await_specimen: bool = False,
    ) -> None:
        if (replace or await_specimen) and caller.role is not Role.MANAGER:
            raise NotAllowed("only a manager can replace a template, or check it against a card")
        self._await_specimen = await_specimen
        if not quality.MIN_SAMPLES <= samples <= MAX_ENROLLED:
            raise InputError(
                f"enrolment takes {quality.MIN_SAMPLES} to {MAX_ENROLLED} signatures, not {samples}"
            )
        self._place, self._caller, self._subject = place, caller, subject
        self._replace, self._branches = replace, _checked_scope(place, branches)
        self._gathered = quality.Enrolment(samples, place.model)
        self._began_with = _identity(self._current())

    def from_pad(self, session: Session, max_prompts: int) -> EnrollResult:
        gathered, note, poor, prompts = self._gathered, "", 0, 0
        while gathered.wants_more and poor < MAX_POOR_CAPTURES and prompts < (max_prompts or 99):
            prompt = Prompt(
                sample=len(gathered.tokens) + 1, samples=gathered.samples, again=bool(note)
            )
            prompts += 1
            try:
                capture = session.capture(prompt, note=note)
                note = self._add(Sample.of(capture.token, capture.lost_reports))
            except PadError as error:
                if gathered.tokens:
                    self._place.vault.audit.append(
                        self._entry("enrol", kebab(type(error).__name__))
                    )
                raise
            poor += note not in ("", _OUTLIER)
        result = self._conclude("enrol", self._place.origin, note)
        session.outcome = Outcome.ENROLLED if result.enrolled else Outcome.SEE_TELLER
        return result

    def from_tokens(self, tokens: Sequence[common_pb2.Token], *, dry_run: bool) -> EnrollResult:
        for number, token in enumerate(tokens, 1):
            if (note := self._add(Sample.of(decode_token(token)))) not in ("", _OUTLIER):
                return EnrollResult(refusal=f"signature {number}: {note}")
        if dry_run:
            refusal = self._gathered.finish() or ""
            return EnrollResult(enrolled=not refusal, refusal=refusal)
        virtual = self._place.config.virtual
        return self._conclude("import", self._place.origin if virtual else common_pb2.ORIGIN_IMPORT)

    def _add(self, sample: Sample) -> str:
        """Why the customer must sign once more than planned, if so."""
        if sample.problem:
            return sample.problem
        if is_replay(fingerprint(sample.token), [*map(fingerprint, self._gathered.tokens)]):
            return _COPY
        return "" if self._gathered.add(sample.token) is None else _OUTLIER

    def _current(self) -> Shelved | None:
        """The record to enrol into, if that is allowed."""
        load = self._place.load_to_overwrite if self._replace else self._place.load
        shelved = load(self._subject)
        if shelved:
            record = shelved.record
            if not self._replace and (record.has_customer or record.of_kind("enrolment")):
                raise AlreadyEnrolled
            if record.has_customer and not record.active:
                raise unavailable(record)
            if shelved.pending and not (self._replace or self._await_specimen):
                raise AwaitingSpecimen
        return shelved

    def _conclude(
        self, action: str, origin: common_pb2.Origin.ValueType, last_note: str = ""
    ) -> EnrollResult:
        place, tokens = self._place, self._gathered.tokens
        refusal = self._gathered.finish() or ""
        if refusal and last_note not in ("", _OUTLIER):
            refusal += f": {last_note}"
        messages = [*map(encode_token, tokens)]
        packed = pack_tokens(messages)
        outcome = "refused" if refusal else "pending" if self._await_specimen else "enrolled"
        entry = self._entry(action, outcome)
        entry.detail = refusal
        result = EnrollResult(enrolled=outcome == "enrolled", refusal=refusal)
        with place.vault.transaction():
            before = self._current()
            if _identity(before) != self._began_with:
                raise TemplateChanged
            if not refusal:
                record = before.record if before else Record(self._subject)
                if record.active:
                    entry.detail = f"replaces {record.active.id.hex()}"
                fact = EnrolmentFact(
                    nonce=os.urandom(8),
                    at=place.vault.clock.moment(),
                    origin=origin,
                    count=len(tokens),
                    tokens=packed,
                    branches=self._branches or record.branches,
                )
                if self._await_specimen:
                    pending = PendingEnrolment(enrolment=fact, replaces=self._began_with[1])
                    shelved = place.shelf.put_pending(before or Shelved(record), pending)
                    result.pending_tokens.extend(messages)
                else:
                    shelved = take_effect(place, before, record, fact)
                result.template.CopyFrom(place.shelf.describe(shelved))
            place.witness(entry, EvidenceStatement(origin=origin), EvidenceContent(enrolled=packed))
        return result

    def _entry(self, action: str, outcome: str) -> AuditEntry:
        actor = self._caller.actor
        return AuditEntry(action=action, actor=actor, subject=self._subject, outcome=outcome)


def take_effect(
    place: Workplace, before: Shelved | None, record: Record, enrolment: EnrolmentFact
) -> Shelved:
    shelved = place.shelf.put(before, edits.with_enrolment(record, place.id, enrolment))
    return place.shelf.put_pending(shelved, None) if shelved.pending else shelved


def _checked_scope(place: Workplace, branches: Sequence[str]) -> list[str]:
    """A terminal knows no branch but its own, so that is the only typing it can check."""
    if branches and place.joined():
        own = holder_of(place.replica.membership().tls_certificate).branch
        if own not in branches:
            raise InputError(f"the branches must include this terminal's own branch, {own}")
    return check_branches(branches)


def _identity(shelved: Shelved | None) -> tuple[bytes, bytes]:
    record = shelved.record if shelved else Record("")
    return record.era, record.active.id if record.active else b""
