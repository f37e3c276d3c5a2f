"""Records in a vault, with the local times that lockout and adaptation go by."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from paraph.errors import NotFound
from paraph.portable.lockout import subject_wait_ms
from paraph.subjects.record import Known, Record
from paraph.v1 import terminal_pb2 as api
from paraph.v1.record_pb2 import Enrolment
from paraph.v1.store_pb2 import PendingEnrolment, StoredSubject
from paraph.vault.errors import Damaged
from paraph.vault.subjects import Row
from paraph.vault.vault import Vault

# One batch of a round. The last record may take it past the byte limit.
BATCH_ITEMS = 500
BATCH_BYTES = 512 << 10


class UnknownSubject(NotFound):
    """No template, here or anywhere."""


class ErasedSubject(UnknownSubject):
    """There was one."""


class Shelved(NamedTuple):
    record: Record
    failed_at_ms: int = 0
    adapted_at_ms: int | None = None
    pending: PendingEnrolment | None = None

    @classmethod
    def parse(cls, stored: StoredSubject) -> "Shelved":
        adapted_at_ms = stored.adapted_at_ms if stored.HasField("adapted_at_ms") else None
        pending = stored.pending if stored.HasField("pending") else None
        return cls(Record.parse(stored.record), stored.failed_at_ms, adapted_at_ms, pending)


class Shelf:
    def __init__(self, vault: Vault) -> None:
        self._vault = vault

    def get(self, subject: str) -> Shelved:
        return Shelved.parse(self._vault.subjects.get(subject))

    def get_unless_damaged(self, subject: str) -> Shelved | None:
        try:
            return self.get(subject)
        except Damaged:
            return None

    def put(self, before: Shelved | None, record: Record, *, changed: bool = True) -> Shelved:
        """Store `record` in place of `before`. `changed` queues it for the other end."""
        if before and record == before.record:
            return before
        old, failed_at_ms, adapted_at_ms, pending = before or Shelved(Record(record.subject))
        now_ms = self._vault.clock.running_ms()
        if _failures_ever(record) > _failures_ever(old) or record.failures > old.failures:
            failed_at_ms = now_ms
        if _ids(record.adaptations) - _ids(old.adaptations):
            adapted_at_ms = now_ms
        elif not record.adaptations:
            adapted_at_ms = None
        had_something = before is None or bool(old.facts or pending)
        erased = record.era != old.era and had_something
        shelved = Shelved(record, failed_at_ms, adapted_at_ms, None if erased else pending)
        self._write(shelved, changed)
        if erased or _ids(old.of_kind("enrolment")) - _ids(record.facts):
            if erased or not record.active:
                self._vault.attempts.forget(record.subject)
            self._vault.db.scrub_after_commit()
        return shelved

    def put_pending(self, before: Shelved, pending: PendingEnrolment | None) -> Shelved:
        if before.pending:
            self._vault.db.scrub_after_commit()
        shelved = before._replace(pending=pending)
        self._write(shelved, changed=False)
        return shelved

    def _write(self, shelved: Shelved, changed: bool) -> None:
        record = shelved.record
        stored = StoredSubject(
            record=record.message(),
            failed_at_ms=shelved.failed_at_ms,
            adapted_at_ms=shelved.adapted_at_ms,
            pending=shelved.pending,
        )
        usable, held = record.active is not None, bool(record.held)
        self._vault.subjects.put(stored, usable=usable, held=held, changed=changed)

    def locked_for_ms(self, shelved: Shelved) -> int:
        now_ms = self._vault.clock.running_ms()
        return subject_wait_ms(shelved.record.failures, shelved.failed_at_ms, now_ms)

    def describe(self, shelved: Shelved) -> api.TemplateInfo:
        """What a teller may see: no ink and no score."""
        record = shelved.record
        if record.active:
            state = api.TEMPLATE_STATE_ACTIVE
        elif record.held:
            state = api.TEMPLATE_STATE_HELD
        elif record.has_customer:
            state = api.TEMPLATE_STATE_ELSEWHERE
        elif shelved.pending:
            state = api.TEMPLATE_STATE_PENDING
        else:
            raise unknown(record)
        return api.TemplateInfo(
            subject=record.subject,
            state=state,
            enrolment=_enrolment_info(record.active) if record.active else None,
            adapted_references=len(record.adaptations),
            branches=record.branches,
            failures=record.failures,
            locked_for_s=whole_seconds(self.locked_for_ms(shelved)),
            held=map(_enrolment_info, record.held),
            pending=pending_info(shelved.pending) if shelved.pending else None,
        )


def unknown(record: Record) -> UnknownSubject:
    if record.era and not record.of_kind("retirement"):
        return ErasedSubject("this subject was erased; enrol the customer afresh")
    return UnknownSubject("this subject is not enrolled; check the id, or enrol the customer")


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


def _enrolment_info(known: Known) -> api.EnrolmentInfo:
    return _info(known.fact.enrolment, known.id, known.fact.author)


def _info(enrolment: Enrolment, identity: bytes, author: str) -> api.EnrolmentInfo:
    return api.EnrolmentInfo(
        id=identity.hex(),
        references=enrolment.count,
        origin=enrolment.origin,
        at=enrolment.at,
        author=author,
    )


def _failures_ever(record: Record) -> int:
    return sum(failed for failed, _ in record.failure_counts.values())


def _ids(facts: Iterable[Known]) -> set[bytes]:
    return {known.id for known in facts}
