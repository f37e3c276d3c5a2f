"""Routine facts, stored apart from their subjects' rows: a terminal's log, and a hub's feed."""

from collections.abc import Iterator

from paraph.errors import Damaged
from paraph.store.tables.state import Tables
from paraph.v1.store_pb2 import FedFacts, LoggedFacts

FEED_CHANGES = 1_000_000  # a terminal that is further behind is sent whole records


def numbered(number: int, key: bytes) -> bytes:
    """What a row's encryption is bound to."""
    return b"%d/" % number + key


class FactLog:
    """Rows in the order they came. Each names its subject's row before, so no index is needed."""

    def __init__(self, tables: Tables) -> None:
        self._tables, self._db = tables, tables.db

    def add(self, row_id: int, key: bytes, facts: LoggedFacts) -> None:
        data = self._tables.cipher.pack(facts, "facts", numbered(row_id, key))
        self._db.rows("INSERT INTO fact_log (id, key, data) VALUES (?, ?, ?)", row_id, key, data)

    def back_from(self, row_id: int, key: bytes, above: int) -> Iterator[tuple[int, LoggedFacts]]:
        """A subject's rows, newest first, for as long as their ids are `above`."""
        while row_id > above:
            data = self._db.value("SELECT data FROM fact_log WHERE id = ?", row_id)
            facts = self._tables.cipher.unpack(LoggedFacts, data, "facts", numbered(row_id, key))
            yield row_id, facts
            row_id = facts.previous

    def forget(self, row_id: int, key: bytes, above: int) -> None:
        """Delete what `back_from` gives."""
        try:
            for each, _ in list(self.back_from(row_id, key, above)):
                self._db.rows("DELETE FROM fact_log WHERE id = ?", each)
        except Damaged:
            self.search_and_forget(key)

    def search_and_forget(self, key: bytes) -> None:
        """It reads the whole log, so it is for a subject whose rows cannot be followed."""
        self._db.rows("DELETE FROM fact_log WHERE key = ?", key)

    def firsts(self, through: int) -> Iterator[tuple[int, bytes]]:
        """The ids and keys of the rows that were the first after their subject's was written."""
        sql = "SELECT id, key, data FROM fact_log WHERE id <= ?"
        for row_id, key, data in self._db.rows(sql, through):
            try:
                if self._tables.cipher.unpack(
                    LoggedFacts, data, "facts", numbered(row_id, key)
                ).first:
                    yield row_id, key
            except (Damaged, TypeError):  # its subject is found damaged when it is next read
                continue

    def trim(self, through: int) -> None:
        self._db.rows("DELETE FROM fact_log WHERE id <= ?", through)


class FactFeed:
    """The facts of each routine change since its subject's last urgent one, by change."""

    def __init__(self, tables: Tables) -> None:
        self._tables, self._db = tables, tables.db

    def add(self, change: int, key: bytes, facts: FedFacts) -> None:
        data = self._tables.cipher.pack(facts, "facts", numbered(change, key))
        sql = "INSERT INTO fact_feed (change, key, data) VALUES (?, ?, ?)"
        self._db.rows(sql, change, key, data)
        self._db.rows("DELETE FROM fact_feed WHERE change <= ?", change - FEED_CHANGES)

    def has(self, count: int, after: int) -> bool:
        """Whether there are at least so many."""
        sql = "SELECT 1 FROM fact_feed WHERE change > ? ORDER BY change LIMIT 1 OFFSET ?"
        return bool(self._db.value(sql, after, count - 1))

    def after(self, change: int, limit: int) -> list[tuple[int, FedFacts]]:
        return self._read("change > ? ORDER BY change LIMIT ?", change, limit)

    def about(self, subject: str, after: int) -> list[tuple[int, FedFacts]]:
        key = self._tables.key("subject", subject)
        return self._read("key = ? AND change > ? ORDER BY change", key, after)

    def forget(self, key: bytes) -> None:
        self._db.rows("DELETE FROM fact_feed WHERE key = ?", key)

    def _read(self, selection: str, *values: object) -> list[tuple[int, FedFacts]]:
        unpack = self._tables.cipher.unpack
        rows = self._db.rows(f"SELECT change, key, data FROM fact_feed WHERE {selection}", *values)
        try:
            return [(n, unpack(FedFacts, data, "facts", numbered(n, key))) for n, key, data in rows]
        except TypeError:  # a flipped byte can also change a column's type
            raise Damaged("a record in the vault's facts table is damaged") from None
