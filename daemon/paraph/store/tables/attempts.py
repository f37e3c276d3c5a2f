"""Past requests: their results, for a repeat, and their fingerprints, to know a replay."""

from collections.abc import Iterator

from paraph.errors import Damaged
from paraph.store.tables.state import Tables
from paraph.v1.store_pb2 import StoredAttempt

KEPT = 100_000
RECENT = 20


class Attempts:
    """A terminal's table of the requests that it has answered."""

    def __init__(self, tables: Tables) -> None:
        self._tables, self._db = tables, tables.db

    def get(self, request_id: str) -> StoredAttempt | None:
        key = self._tables.key("request", request_id)
        row = self._db.rows("SELECT key, subject_key, data FROM attempts WHERE key = ?", key)
        attempt = self._open(*row[0]) if row else None
        if row and attempt is None:
            raise Damaged("the stored result of this request is damaged", "use a new request id")
        return attempt

    def put(self, request_id: str, attempt: StoredAttempt) -> None:
        self.put_by_key(self._tables.key("request", request_id), attempt)

    def put_by_key(self, key: bytes, attempt: StoredAttempt) -> None:
        subject_key = self._tables.key("subject", attempt.subject)
        data = self._tables.cipher.pack(attempt, "attempts", key + subject_key)
        self._db.rows("DELETE FROM attempts WHERE key = ?", key)
        newest = self._db.value(
            "INSERT INTO attempts (key, subject_key, scored, data) VALUES (?, ?, ?, ?) "
            "RETURNING id",
            *(key, subject_key, bool(attempt.fingerprint), data),
        )
        self._db.rows("DELETE FROM attempts WHERE id <= ?", newest - KEPT)

    def every(self) -> Iterator[tuple[bytes, StoredAttempt]]:
        """With their keys, oldest first. A damaged one reads as a used id."""
        for (key,) in self._db.rows("SELECT key FROM attempts ORDER BY id"):
            sql = "SELECT key, subject_key, data FROM attempts WHERE key = ?"
            for row in self._db.rows(sql, key):
                yield key, self._open(*row) or StoredAttempt()

    def recent_fingerprints(self, subject: str) -> list[bytes]:
        """A damaged one is left out, as it would be anyway once it had aged."""
        rows = self._db.rows(
            "SELECT key, subject_key, data FROM attempts WHERE subject_key = ? AND scored = 1 "
            "ORDER BY id DESC LIMIT ?",
            *(self._tables.key("subject", subject), RECENT),
        )
        attempts = (self._open(key, subject_key, data, subject) for key, subject_key, data in rows)
        return [attempt.fingerprint for attempt in attempts if attempt]

    def forget(self, subject: str) -> None:
        """Only the request ids stay, so that none gives a second verdict."""
        sql = "SELECT key FROM attempts WHERE subject_key = ?"
        for (key,) in self._db.rows(sql, self._tables.key("subject", subject)):
            self.put_by_key(key, StoredAttempt())

    def clear(self) -> None:
        self._db.rows("DELETE FROM attempts")

    def _open(
        self, key: bytes, subject_key: bytes, data: bytes, subject: str = ""
    ) -> StoredAttempt | None:
        try:
            return self._tables.cipher.unpack(StoredAttempt, data, "attempts", key + subject_key)
        except (Damaged, TypeError):  # a flipped byte can also change a column's type
            self._tables.found_damage("the record of an earlier request", subject)
            return None
