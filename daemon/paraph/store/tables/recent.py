"""The last hour's attempts with their ink, for a receipt or for adding to a template."""

from collections.abc import Iterator
from contextlib import suppress

from paraph.errors import Damaged
from paraph.store.clock import Clock
from paraph.store.tables.state import Tables
from paraph.v1.store_pb2 import RecentAttempt

KEPT_FOR_MS = 3_600_000
KEPT = 2000  # far more than a pad can take in that time


class RecentAttempts:
    """A terminal's recent ink: in a table, so that an erasure reaches it and a restart not."""

    def __init__(self, tables: Tables, clock: Clock) -> None:
        self._tables, self._db, self._clock = tables, tables.db, clock

    def put(self, attempt: RecentAttempt) -> None:
        attempt.at_ms = self._clock.running_ms()
        key = self._tables.key("request", attempt.request_id)
        subject_key = self._tables.key("subject", attempt.subject)
        data = self._tables.cipher.pack(attempt, "recent", key + subject_key)
        sql = "INSERT INTO recent VALUES (NULL, ?, ?, ?) RETURNING id"
        newest = self._db.value(sql, key, subject_key, data)
        self._db.rows("DELETE FROM recent WHERE id <= ?", newest - KEPT)

    def get(self, request_id: str) -> RecentAttempt | None:
        key = self._tables.key("request", request_id)
        return next(self._current("WHERE key = ? ORDER BY id DESC", key), None)

    def newest_first(self) -> Iterator[RecentAttempt]:
        return self._current("ORDER BY id DESC")

    def expire(self) -> None:
        with self._db.transaction():
            for row_id, attempt in self._read("ORDER BY id"):
                if attempt and self._is_current(attempt):
                    return
                self._db.rows("DELETE FROM recent WHERE id = ?", row_id)

    def forget(self, subject: str) -> None:
        sql = "DELETE FROM recent WHERE subject_key = ?"
        self._db.rows(sql, self._tables.key("subject", subject))

    def clear(self) -> None:
        self._db.rows("DELETE FROM recent")

    def _is_current(self, attempt: RecentAttempt) -> bool:
        return self._clock.running_ms() - attempt.at_ms <= KEPT_FOR_MS

    def _current(self, selection: str, *values: object) -> Iterator[RecentAttempt]:
        attempts = (attempt for _, attempt in self._read(selection, *values))
        return (attempt for attempt in attempts if attempt and self._is_current(attempt))

    def _read(self, selection: str, *values: object) -> Iterator[tuple[int, RecentAttempt | None]]:
        for (row_id,) in self._db.rows(f"SELECT id FROM recent {selection}", *values):
            attempt, sql = None, "SELECT key, subject_key, data FROM recent WHERE id = ?"
            for key, subject_key, data in self._db.rows(sql, row_id):
                with suppress(Damaged, TypeError):  # a flipped byte can change a column's type
                    identity = key + subject_key
                    attempt = self._tables.cipher.unpack(RecentAttempt, data, "recent", identity)
            yield row_id, attempt
