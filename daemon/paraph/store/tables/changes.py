"""Numbering subjects' changes, and on a terminal knowing which the hub has yet to see."""

from collections.abc import Callable
from typing import NamedTuple

from paraph.store.tables.integrity_index import IntegrityIndex
from paraph.store.tables.state import Tables

URGENT = "coalesce(routine_after, change)"  # a subject's latest change that was not routine
MOST_IN_THE_HEAD = 16


class Unsent(NamedTuple):
    """A terminal's next changes to offer, as they stood at one moment."""

    keys: list[tuple[int, bytes]]  # each after its change, or its id in the fact log
    only_routine: set[int]
    from_the_head: bool
    last_logged: int


class Changes:
    """The table of each subject's latest change.

    A terminal notes its last few routine ones in the chain's head instead, which is written
    anyway, since a row here costs three pages.
    """

    def __init__(self, tables: Tables, index: IntegrityIndex) -> None:
        self._tables, self._db, self._index = tables, tables.db, index

    def note(self, key: bytes, *, routine: bool = False) -> int:
        with self._db.transaction():
            self._drop_from_head(lambda _, each: each == key)
            urgent = self._db.value(f"DELETE FROM changes WHERE key = ? RETURNING {URGENT}", key)
            sql = "INSERT INTO changes (key, routine_after) VALUES (?, ?) RETURNING change"
            return int(self._db.value(sql, key, (urgent or 0) if routine else None))

    def note_logged(self, row_id: int, key: bytes) -> None:
        unsent = self._index.head(to_change=True).unsent
        unsent[row_id] = key
        if len(unsent) > MOST_IN_THE_HEAD:
            for each in set(unsent.values()):
                self.note(each, routine=True)

    def send_whole(self, subject: str) -> None:
        self.note(self._tables.key("subject", subject))

    def count(self) -> int:
        """Of subjects."""
        with self._db.transaction():
            unlisted = sum(not self._lists(key) for key in set(self._index.head().unsent.values()))
            return int(self._db.value("SELECT count(*) FROM changes")) + unlisted

    def includes(self, subject: str) -> bool:
        with self._db.transaction():
            key = self._tables.key("subject", subject)
            return key in self._index.head().unsent.values() or self._lists(key)

    def next(self, limit: int) -> Unsent:
        """Those in the head go last, since they may add to a record that the hub lacks."""
        with self._db.transaction():
            head = self._index.head()
            sql = "SELECT change, key, routine_after FROM changes ORDER BY change LIMIT ?"
            if rows := self._db.rows(sql, limit):
                routine = {change for change, _, urgent in rows if urgent == 0}
                return Unsent([(n, key) for n, key, _ in rows], routine, False, head.log_last)
            latest = {key: at for at, key in sorted(head.unsent.items())}
            keys = sorted((at, key) for key, at in latest.items())
            return Unsent(keys, set(latest.values()), True, head.log_last)

    def forget(self, sent: Unsent, through: int) -> None:
        """The hub has these, each with all that had been logged of its subject by then."""
        if not sent.from_the_head:
            self._db.rows("DELETE FROM changes WHERE change <= ?", through)
        keys = {key for position, key in sent.keys if position <= through}
        self._drop_from_head(lambda at, key: at <= sent.last_logged and key in keys)

    def _lists(self, key: bytes) -> bool:
        return bool(self._db.value("SELECT 1 FROM changes WHERE key = ?", key))

    def _drop_from_head(self, which: Callable[[int, bytes], bool]) -> None:
        with self._db.transaction():
            for at, key in list(self._index.head().unsent.items()):
                if which(at, key):
                    del self._index.head(to_change=True).unsent[at]
