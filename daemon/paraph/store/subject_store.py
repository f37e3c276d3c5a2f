"""Records in a vault, with the local times that lockout and adaptation go by."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from paraph.errors import Damaged, NotFound
from paraph.portable.lockout import LONGEST_WAIT_MS, subject_wait_ms
from paraph.store.replaced import follow_in_replaced
from paraph.store.sqlite.subjects import Row
from paraph.store.vault import Vault
from paraph.subjects.ids import canonical_id
from paraph.subjects.record import FactEntry, Record
from paraph.v1 import terminal_pb2 as api
from paraph.v1.common_pb2 import SUSPENSION_REASON_TWIN_IDS
from paraph.v1.record_pb2 import Enrolment, SubjectRecord
from paraph.v1.store_pb2 import PendingEnrolment, StoredSubject

# One batch of a round. The last record may take it past the byte limit.
BATCH_ITEMS = 500
BATCH_BYTES = 512 << 10


class UnknownSubject(NotFound, reason="unknown-subject"):
    """No template, here or anywhere."""


class ErasedSubject(UnknownSubject, reason="erased-subject"):
    """There was one."""


class SubjectState(NamedTuple):
    record: Record
    failed_at_ms: int = 0
    adapted_at_ms: int | None = None
    pending: PendingEnrolment | None = None

    @classmethod
    def parse(cls, stored: StoredSubject) -> "SubjectState":
        adapted_at_ms = stored.adapted_at_ms if stored.HasField("adapted_at_ms") else None
        pending = stored.pending if stored.HasField("pending") else None
        return cls(Record.parse(stored.record), stored.failed_at_ms, adapted_at_ms, pending)


class SubjectStore:
    def __init__(self, vault: Vault) -> None:
        self._vault = vault

    def get(self, subject: str) -> SubjectState:
        return SubjectState.parse(self._vault.subjects.get(subject))

    def get_unless_damaged(self, subject: str) -> SubjectState | None:
        try:
            return self.get(subject)
        except Damaged:
            return None

    def put(
        self,
        before: SubjectState | None,
        record: Record,
        *,
        changed: bool = True,
        failed_ago_ms: int = 0,
    ) -> SubjectState:
        """Store `record` in place of `before`. `changed` queues it for the other end.

        `failed_ago_ms` is the age of any failures that are new here.
        """
        if before and record == before.record:
            return before
        old, failed_at_ms, adapted_at_ms, pending = before or SubjectState(Record(record.subject))
        now_ms = self._vault.clock.running_ms()
        if _failures_ever(record) > _failures_ever(old) or record.failures > old.failures:
            latest_ms = now_ms - min(failed_ago_ms, LONGEST_WAIT_MS)
            failed_at_ms = max(latest_ms, failed_at_ms) if old.failures else latest_ms
        if _ids(record.adaptations) - _ids(old.adaptations):
            adapted_at_ms = now_ms
        elif not record.adaptations:
            adapted_at_ms = None
        had_something = before is None or bool(old.facts or pending)
        erased = record.era != old.era and had_something
        gone = _ids(old.facts) - _ids(record.facts)
        lifted = [k.fact.suspension.pending for k in old.of_kind("suspension") if k.id in gone]
        settled = pending is not None and pending.enrolment.nonce in lifted
        shelved = SubjectState(
            record, failed_at_ms, adapted_at_ms, None if erased or settled else pending
        )
        self._write(shelved, changed)
        follow_in_replaced(self._vault, old, record)
        departed = erased or (_is_enrolled(old) and not _is_enrolled(record))
        if departed:
            self._vault.attempts.forget(record.subject)
        if departed or (old.active and not record.active):
            self._vault.recent.forget(record.subject)
        if departed or settled or gone & _ids([*old.of_kind("enrolment"), *old.of_kind("way")]):
            self._vault.db.scrub_after_commit()
        return shelved

    def for_wire(self, shelved: SubjectState, view: Record | None = None) -> SubjectRecord:
        """With the age of its failures, so that a newcomer does not start an old wait afresh."""
        message = (view or shelved.record).message()
        message.failed_ago_ms = self.failed_ago_ms(shelved)
        return message

    def failed_ago_ms(self, shelved: SubjectState) -> int:
        if not shelved.record.failures:
            return 0
        return max(0, self._vault.clock.running_ms() - shelved.failed_at_ms)

    def put_pending(self, before: SubjectState, pending: PendingEnrolment | None) -> SubjectState:
        if before.pending:
            self._vault.db.scrub_after_commit()
        shelved = before._replace(pending=pending)
        self._write(shelved, changed=False)
        return shelved

    def _write(self, shelved: SubjectState, changed: bool) -> None:
        record = shelved.record
        stored = StoredSubject(
            record=record.message(),
            failed_at_ms=shelved.failed_at_ms,
            adapted_at_ms=shelved.adapted_at_ms,
            pending=shelved.pending,
        )
        usable, held = record.active is not None, record.needs_manager
        self._vault.subjects.put(stored, usable=usable, held=held, changed=changed)

    def locked_for_ms(self, shelved: SubjectState) -> int:
        now_ms = self._vault.clock.running_ms()
        return subject_wait_ms(shelved.record.failures, shelved.failed_at_ms, now_ms)

    def describe(self, shelved: SubjectState) -> api.TemplateInfo:
        """What a teller may see: no ink and no score."""
        record = shelved.record
        if record.active:
            state = api.TEMPLATE_STATE_ACTIVE
        elif record.held or awaits_choice_of_twin(record):
            state = api.TEMPLATE_STATE_HELD
        elif record.has_customer:
            state = api.TEMPLATE_STATE_ELSEWHERE
        elif shelved.pending or record.of_kind("suspension"):
            state = api.TEMPLATE_STATE_PENDING
        else:
            raise unknown(record)
        return api.TemplateInfo(
            subject=canonical_id(record.subject),
            state=state,
            enrolment=_enrolment_info(record.active) if record.active else None,
            adapted_references=len(record.adaptations),
            branches=record.branches,
            failures=record.failures,
            locked_for_s=whole_seconds(self.locked_for_ms(shelved)),
            held=map(_enrolment_info, record.held),
            pending=pending_info(shelved.pending) if shelved.pending else None,
            ways=map(_enrolment_info, record.ways[1:]),
            suspensions=map(_suspension_info, record.of_kind("suspension")),
        )


def awaits_choice_of_twin(record: Record) -> bool:
    reasons = {known.fact.suspension.reason for known in record.of_kind("suspension")}
    return SUSPENSION_REASON_TWIN_IDS in reasons


def unknown(record: Record) -> UnknownSubject:
    if record.era and not record.was_known:
        return UnknownSubject(
            "this subject is not enrolled: the hub knew no customer by this id when a manager "
            "tried to erase it",
            "check the id, or enrol the customer",
        )
    if record.era and not record.of_kind("retirement"):
        return ErasedSubject("this subject was erased", "enrol the customer afresh")
    return UnknownSubject("this subject is not enrolled", "check the id, or enrol the customer")


def one_batch(rows: Iterable[Row]) -> Iterator[Row]:
    size = 0
    for row in rows:
        yield row
        size += row.stored.ByteSize() if row.stored else 0
        if size >= BATCH_BYTES:
            return


def whole_seconds(wait_ms: int) -> int:
    return -(-wait_ms // 1000)


def pending_info(pending: PendingEnrolment) -> api.EnrolmentInfo:
    return _info(pending.enrolment, pending.enrolment.nonce, "")


def _enrolment_info(known: FactEntry) -> api.EnrolmentInfo:
    return _info(known.samples, known.id, known.fact.author)


def _suspension_info(known: FactEntry) -> api.SuspensionInfo:
    suspension = known.fact.suspension
    return api.SuspensionInfo(
        id=known.id.hex(), reason=suspension.reason, at=suspension.at, author=known.fact.author
    )


def _info(enrolment: Enrolment, identity: bytes, author: str) -> api.EnrolmentInfo:
    return api.EnrolmentInfo(
        id=identity.hex(),
        references=enrolment.count,
        origin=enrolment.origin,
        at=enrolment.at,
        author=author,
    )


def _is_enrolled(record: Record) -> bool:
    return record.has_customer or bool(record.of_kind("enrolment"))


def _failures_ever(record: Record) -> int:
    return sum(failed for failed, _ in record.failure_counts.values())


def _ids(facts: Iterable[FactEntry]) -> set[bytes]:
    return {known.id for known in facts}
