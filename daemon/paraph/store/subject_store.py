"""Reading and changing subjects, so that whatever a record gives up leaves the whole vault."""

from paraph.errors import Damaged
from paraph.store.sqlite.replaced import follow_in_replaced
from paraph.store.vault import Vault
from paraph.subjects.record import Record
from paraph.subjects.state import SubjectState
from paraph.v1.record_pb2 import SubjectRecord
from paraph.v1.store_pb2 import PendingEnrolment


class SubjectStore:
    """A vault's subjects as `SubjectState`s, by the vault's clock."""

    def __init__(self, vault: Vault) -> None:
        self._vault, self._now_ms = vault, vault.clock.running_ms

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
        """Store `record` in place of `before`. `changed` queues it for the other end."""
        if before and record == before.record:
            return before
        vault, was = self._vault, before or SubjectState(Record(record.subject))
        old, after = was.record, was.with_record(record, self._now_ms(), failed_ago_ms)
        vault.subjects.put(after, changed=changed)
        follow_in_replaced(vault, old, record)
        erased = record.era != old.era and (before is None or bool(old.facts or was.pending))
        departed = erased or bool(
            (old.is_enrolled or old.planned) and not (record.is_enrolled or record.planned)
        )
        # Someone who has only ever signed has requests here, but no facts.
        if record.era != old.era and vault.attempts.has_any(record.subject):
            departed = True
        if departed:
            vault.attempts.forget(record.subject)
        if departed or (old.active and not record.active):
            vault.recent.forget(record.subject)
        if departed or was.pending != after.pending or old.enrolment_ids - record.enrolment_ids:
            vault.scrub_after_commit()
        return after

    def put_pending(self, before: SubjectState, pending: PendingEnrolment | None) -> SubjectState:
        if before.pending:
            self._vault.scrub_after_commit()
        self._vault.subjects.put(after := before._replace(pending=pending), changed=False)
        return after

    def for_wire(self, subject: SubjectState, view: Record | None = None) -> SubjectRecord:
        """With the age of its failures, so that a newcomer does not start an old wait afresh."""
        message = (view or subject.record).message()
        message.failed_ago_ms = self.failed_ago_ms(subject)
        return message

    def failed_ago_ms(self, subject: SubjectState) -> int:
        return subject.failed_ago_ms(self._now_ms())

    def locked_for_ms(self, subject: SubjectState) -> int:
        return subject.locked_for_ms(self._now_ms())
