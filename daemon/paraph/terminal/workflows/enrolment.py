"""One enrolment, from the pad or from a manager's files."""

import os
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from paraph.audit_actions import Action
from paraph.crypto.certificates import holder_of
from paraph.errors import InputError, NotAllowed
from paraph.pad.errors import PadError
from paraph.pad.pad import Outcome, Prompt
from paraph.roles import Caller, Role
from paraph.signature import quality
from paraph.signature.codec import decode_token, encode_token, pack_tokens, unpack_tokens
from paraph.signature.fusion import MAX_WAYS
from paraph.signature.replay import fingerprint, is_replay
from paraph.signature.template import MAX_ENROLLED
from paraph.subjects import edits
from paraph.subjects.ids import check_branches, check_new_subject, check_subject
from paraph.subjects.record import Record
from paraph.subjects.state import SubjectState
from paraph.terminal.context import TerminalContext
from paraph.terminal.errors import AlreadyEnrolled, TemplateChanged, TemplateUnavailable
from paraph.terminal.workflows import lookup
from paraph.terminal.workflows.pad_scheduler import Session
from paraph.terminal.workflows.references import Sample
from paraph.terminal.workflows.witness import witness
from paraph.v1 import common_pb2
from paraph.v1.evidence_pb2 import AuditEntry, EvidenceContent, EvidenceStatement
from paraph.v1.record_pb2 import Enrolment
from paraph.v1.store_pb2 import PendingEnrolment

MAX_POOR_CAPTURES = 5

_COPY = "this is a copy of an earlier sample; each must be signed afresh"
_OUTLIER = "one sample was unlike the others; ask for one more"


class EnrolmentRequest(NamedTuple):
    """Whom to enrol, and how."""

    subject: str
    samples: int
    replace: bool
    branches: Sequence[str]
    another_way: bool
    await_specimen: bool = False


class EnrolmentResult(NamedTuple):
    """`state` is the subject's once something has been stored."""

    enrolled: bool
    refusal: str = ""
    state: SubjectState | None = None
    pending_tokens: Sequence[common_pb2.Token] = ()


class Enroller:
    """Gathers one customer's samples, and stores them if they are fit."""

    def __init__(self, context: TerminalContext, request: EnrolmentRequest, caller: Caller) -> None:
        subject, samples, replace, branches, another_way, await_specimen = request
        if (replace or await_specimen or another_way) and caller.role is not Role.MANAGER:
            raise NotAllowed(
                "only a manager can replace a template, add to it, or check it against a card"
            )
        if another_way and (replace or await_specimen or branches):
            raise InputError("another way of signing takes no replacement, card or branches")
        policy = context.replica.membership().policy
        needs_card = context.config.require_specimen or policy.require_specimen
        if needs_card and not (await_specimen or another_way):
            raise NotAllowed(
                "this bank requires the specimen card", "a manager can enrol with --specimen"
            )
        self._await_specimen, self._another_way = await_specimen, another_way
        if not quality.MIN_SAMPLES <= samples <= MAX_ENROLLED:
            raise InputError(
                f"enrolment takes {quality.MIN_SAMPLES} to {MAX_ENROLLED} signatures, not {samples}"
            )
        self._context, self._caller = context, caller
        self._subject = (check_subject if replace or another_way else check_new_subject)(subject)
        self._replace, self._branches = replace, check_branches(branches)
        self._gathered = quality.Enrolment(samples, context.model)
        self._began_with = _identity(self._current())
        context.vault.disk.require_room()

    def from_pad(self, session: Session, max_prompts: int) -> EnrolmentResult:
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
                    self._context.vault.audit.append(self._entry(Action.ENROL, error.reason))
                raise
            poor += note not in ("", _OUTLIER)
        result = self._conclude(Action.ENROL, self._context.origin, note)
        session.outcome = Outcome.ENROLLED if result.enrolled else Outcome.SEE_TELLER
        return result

    def from_tokens(self, tokens: Sequence[common_pb2.Token], *, dry_run: bool) -> EnrolmentResult:
        for number, token in enumerate(tokens, 1):
            if (note := self._add(Sample.of(decode_token(token)))) not in ("", _OUTLIER):
                return EnrolmentResult(False, f"signature {number}: {note}")
        if dry_run:
            refusal = self._gathered.finish() or ""
            return EnrolmentResult(not refusal, refusal)
        virtual = self._context.config.virtual
        return self._conclude(
            Action.IMPORT, self._context.origin if virtual else common_pb2.ORIGIN_IMPORT
        )

    def _add(self, sample: Sample) -> str:
        """Why the customer must sign once more than planned, if so."""
        if sample.problem:
            return sample.problem
        if is_replay(fingerprint(sample.token), [*map(fingerprint, self._gathered.tokens)]):
            return _COPY
        return "" if self._gathered.add(sample.token) is None else _OUTLIER

    def _current(self) -> SubjectState | None:
        """The record to enrol into, if that is allowed."""
        load = lookup.load_to_overwrite if self._replace else lookup.load
        state = load(self._context, self._subject)
        record = state.record if state else Record(self._subject)
        if self._another_way:
            lookup.require_usable(self._context, record)
            if len(record.ways) >= MAX_WAYS:
                raise InputError(
                    f"a template has at most {MAX_WAYS} ways of signing",
                    "delete one with `paraph template delete SUBJECT --way ID`",
                )
            return state
        may_settle = self._replace or (self._await_specimen and not record.awaits_choice_of_twin)
        if lookup.is_in_doubt(record) and not may_settle:
            raise lookup.unavailable(record)
        if not self._replace and (record.has_customer or record.of_kind("enrolment")):
            raise AlreadyEnrolled
        if record.has_customer and not record.active:
            raise lookup.unavailable(record)
        self._check_scope(record)
        return state

    def _asked_scope(self, record: Record) -> Enrolment:
        if self._branches:
            return Enrolment(branches=self._branches, known_revision=record.ruling.revision)
        return edits.unruled_scope(record)

    def _check_scope(self, record: Record) -> None:
        """A terminal knows no branch but its own, so that is the only typing it can check."""
        was, scope = record.scope_for(edits.unruled_scope(record)), self._branches
        if was and not set(scope) <= set(was) and self._caller.role is not Role.MANAGER:
            raise NotAllowed("only a manager can add to this customer's branches")
        if (scope or was) and self._context.replica.joined():
            own = holder_of(self._context.replica.membership().tls_certificate).branch
            if scope and own not in scope:
                raise InputError(f"the branches must include this terminal's own branch, {own}")
            if not scope and own not in was:
                raise TemplateUnavailable(
                    "this customer is limited to other branches",
                    "a manager can name new ones with --branch",
                )

    def _conclude(
        self, action: Action, origin: common_pb2.Origin.ValueType, last_note: str = ""
    ) -> EnrolmentResult:
        context, tokens = self._context, self._gathered.tokens
        refusal = self._gathered.finish() or ""
        if refusal and last_note not in ("", _OUTLIER):
            refusal += f": {last_note}"
        messages = [*map(encode_token, tokens)]
        packed = pack_tokens(messages)
        outcome = "refused" if refusal else "pending" if self._await_specimen else "enrolled"
        entry = self._entry(action, outcome)
        entry.detail = refusal
        result = EnrolmentResult(not (refusal or self._await_specimen), refusal)
        with context.vault.transaction():
            before = self._current()
            if _identity(before) != self._began_with:
                raise TemplateChanged
            if not refusal:
                record = before.record if before else Record(self._subject)
                if record.active:
                    change = "adds a way of signing to" if self._another_way else "replaces"
                    entry.detail = f"{change} {record.active.id.hex()}"
                asked = self._asked_scope(record)
                fact = Enrolment(
                    nonce=os.urandom(8),
                    at=context.vault.clock.moment(),
                    origin=origin,
                    count=len(tokens),
                    tokens=packed,
                    branches=asked.branches,
                    known_revision=asked.known_revision,
                )
                if self._another_way:
                    state = context.subjects.put(before, edits.with_way(record, context.id, fact))
                elif self._await_specimen:
                    pending = PendingEnrolment(enrolment=fact, replaces=self._began_with[1])
                    awaited = edits.with_card_awaited(record, context.id, fact)
                    state = context.subjects.put_pending(
                        context.subjects.put(before, awaited), pending
                    )
                    result = result._replace(pending_tokens=messages)
                else:
                    state = take_effect(context, before, record, fact)
                result = result._replace(state=state)
            witness(
                context, entry, EvidenceStatement(origin=origin), EvidenceContent(enrolled=packed)
            )
        return result

    def _entry(self, action: Action, outcome: str) -> AuditEntry:
        actor = self._caller.actor
        return AuditEntry(action=action, actor=actor, subject=self._subject, outcome=outcome)


def take_effect(
    context: TerminalContext, before: SubjectState | None, record: Record, enrolment: Enrolment
) -> SubjectState:
    for way in record.ways:  # or a copy of a replaced reference would pass for a new signature
        with suppress(InputError):  # a template that cannot be read is a reason to replace it
            for token in unpack_tokens(way.samples.tokens):
                record = edits.with_mark(record, context.id, fingerprint(decode_token(token)))
    state = context.subjects.put(before, edits.with_enrolment(record, context.id, enrolment))
    return context.subjects.put_pending(state, None) if state.pending else state


def _identity(state: SubjectState | None) -> tuple[bytes, bytes]:
    record = state.record if state else Record("")
    return record.era, record.active.id if record.active else b""
