"""Subjects' records, and the order in which they changed."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from paraph.errors import Damaged
from paraph.store.tables.integrity_index import IntegrityIndex
from paraph.store.tables.state import Tables
from paraph.subjects.state import SubjectState
from paraph.v1.record_pb2 import SubjectRecord
from paraph.v1.store_pb2 import StoredSubject

EVERY_CHANGE = 2**63 - 1  # later than any that can be numbered

# One batch of a round. The last record may take it past the byte limit.
BATCH_ITEMS = 500
BATCH_BYTES = 512 << 10


class SubjectRow(NamedTuple):
    """A subject in a listing."""

    position: int  # of the row in a listing, or of its change
    stored: StoredSubject | None  # None if damaged


class Subjects:
    """The table of subjects, and the numbered changes by which the other end follows it."""

    def __init__(self, tables: Tables) -> None:
        self._tables, self._db, self._integrity = tables, tables.db, IntegrityIndex(tables)
        self.writes = 0  # while this stands still, what was read is still current

    def get(self, subject: str) -> StoredSubject:
        """An empty record if there is none."""
        try:
            stored = self._open(self._key(subject))
        except Damaged:
            self._tables.found_damage("a subject's record is altered, missing or old", subject)
            raise
        return stored or StoredSubject(record=SubjectRecord(subject=subject))

    def put(self, state: SubjectState, *, changed: bool) -> None:
        key, plain = self._key(state.record.subject), state.stored().SerializeToString()
        usable, held = state.record.active is not None, state.record.needs_manager
        with self._db.transaction():
            self.writes += 1
            self._integrity.enter(key, plain)
            change = 0
            if changed:
                self._db.rows("DELETE FROM changes WHERE key = ?", key)
                sql = "INSERT INTO changes (key) VALUES (?) RETURNING change"
                change = self._db.value(sql, key)
            self._db.rows(
                "INSERT INTO subjects (key, usable, held, first_change, data) "
                "VALUES (?, ?, ?, ?, ?) ON CONFLICT (key) DO UPDATE "
                "SET usable = excluded.usable, held = excluded.held, data = excluded.data",
                *(key, usable, held, change, self._tables.cipher.encrypt(plain, "subjects", key)),
            )

    def count(self, only: Literal["usable", "held"]) -> int:
        return int(self._db.value(f"SELECT count(*) FROM subjects WHERE {only}"))

    def page(
        self,
        after: int,
        limit: int,
        *,
        only: Literal["usable", "held", "TRUE"] = "TRUE",
        known_by_change: int = EVERY_CHANGE,
    ) -> Iterator[SubjectRow]:
        """Rows in the order they were first stored, read one at a time."""
        return self._read(
            f"SELECT id, key FROM subjects WHERE {only} AND id > ? AND first_change <= ? "
            "ORDER BY id LIMIT ?",
            *(after, known_by_change, limit),
        )

    def every(self) -> Iterator[StoredSubject | None]:
        """None for each that is damaged or missing."""
        with self._db.transaction():
            missing = self._integrity.size() - self._db.value("SELECT count(*) FROM subjects")
        yield from [None] * missing
        after, before = 0, None
        while after != before:
            before = after
            for row in self.page(before, 500):
                after = row.position
                yield row.stored

    def changes(self, after: int, limit: int) -> Iterator[SubjectRow]:
        return self._read(
            "SELECT change, key FROM changes WHERE change > ? ORDER BY change LIMIT ?", after, limit
        )

    def last_change(self) -> int:
        return self._db.last_change()

    def count_changes(self, after: int = 0) -> int:
        return int(self._db.value("SELECT count(*) FROM changes WHERE change > ?", after))

    def has_changed(self, subject: str) -> bool:
        return bool(self._db.value("SELECT 1 FROM changes WHERE key = ?", self._key(subject)))

    def forget_changes(self, through: int) -> None:
        self._db.rows("DELETE FROM changes WHERE change <= ?", through)

    def mark_all_changed(self) -> None:
        every_key = "SELECT key FROM subjects WHERE TRUE"  # SQLite's parser needs the WHERE
        self._db.rows(f"INSERT INTO changes (key) {every_key} ON CONFLICT DO NOTHING")

    def drop_damaged(self) -> int:
        """Forget them, and any that are missing, as if they had never been stored."""
        whole, dropped = [], 0
        for row_id, stored in self._read("SELECT id, key FROM subjects"):
            if stored:
                whole.append(self._key(stored.record.subject))
            else:
                self._db.rows("DELETE FROM subjects WHERE id = ?", row_id)
                dropped += 1
        self._db.rows("DELETE FROM changes WHERE key NOT IN (SELECT key FROM subjects)")
        return max(dropped, self._integrity.keep_only(whole))

    def clear(self) -> None:
        self.writes += 1
        self._db.rows("DELETE FROM subjects")
        self._db.rows("DELETE FROM changes")
        self._integrity.keep_only([])

    def mark_erased(self, subject: str) -> None:
        self._db.rows(
            "UPDATE subjects SET erased_at_change = ? WHERE key = ?",
            *(self.last_change(), self._key(subject)),
        )

    def erased_at_change(self, subject: str) -> int | None:
        sql = "SELECT erased_at_change FROM subjects WHERE key = ?"
        change: int | None = self._db.value(sql, self._key(subject))
        return change

    def count_erasures(self, after: int) -> int:
        sql = "SELECT count(*) FROM subjects WHERE erased_at_change > ?"
        return int(self._db.value(sql, after))

    def _key(self, subject: str) -> bytes:
        return self._tables.key("subject", subject)

    def _read(self, sql: str, *values: object) -> Iterator[SubjectRow]:
        for position, key in self._db.rows(sql, *values):
            try:
                stored = self._open(key) if isinstance(key, bytes) else None
            except Damaged:
                stored = None
            yield SubjectRow(position, stored)

    def _open(self, key: bytes) -> StoredSubject | None:
        with self._db.transaction():
            data = self._db.value("SELECT data FROM subjects WHERE key = ?", key)
            plain = None if data is None else self._tables.cipher.decrypt(data, "subjects", key)
            if not self._integrity.vouches_for(key, plain):
                raise Damaged("a subject's record is missing, or is not the one last written")
        return None if plain is None else StoredSubject.FromString(plain)


def one_batch(rows: Iterable[SubjectRow]) -> Iterator[SubjectRow]:
    size = 0
    for row in rows:
        yield row
        size += row.stored.ByteSize() if row.stored else 0
        if size >= BATCH_BYTES:
            return
