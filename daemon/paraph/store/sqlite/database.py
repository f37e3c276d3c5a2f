"""SQLite, set up so that a commit survives a power cut."""

import logging
import os
import shutil
import sqlite3
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from importlib.resources import files
from pathlib import Path
from typing import Any

from paraph.errors import Damaged, FileDamaged, StoreFault
from paraph.store.sqlite.reserve import Reserve

FORMAT_VERSION = 2
APPLICATION_ID = int.from_bytes(b"Prph")

_COMMITS_A_LOG = 32  # well short of the length at which SQLite merges it
_NEARLY_FULL_BYTES = 64 << 10
_WRITES = ("INSERT", "UPDATE", "DELETE", "REPLACE", "CREATE", "ALTER", "DROP")
_DAMAGE_CODES = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)

_log = logging.getLogger(__name__)


class Database:
    """One connection, shared by all threads. `create` is the format of a new file."""

    def __init__(self, path: Path, *, create: int | None = None) -> None:
        self.on_commit: Callable[[], None] = lambda: None
        self.commit_watchers: list[Callable[[], object]] = []
        self._lock = threading.RLock()
        self._in_transaction = False
        self._scrub = not create  # a crash may have come between an erasure and its scrub
        self._afterwards: list[Callable[[], object]] = []
        self._draining = False
        self._once_committed: list[Callable[[], object]] = []
        self._folder = path.parent
        self._commits = 0  # since `make_room` last did anything
        self.memo: dict[str, bytes] = {}  # forgotten when the transaction ends
        self.at_commit: dict[str, Callable[[str], None]] = {}  # each is given its own key
        if create:
            path.touch(0o600, exist_ok=False)
        if os.statvfs(self._folder).f_flag & os.ST_RDONLY:
            raise StoreFault(
                f"the disk that holds {self._folder} is read-only, so no attempt could be recorded",
                "check the card for errors, and mount it read-write",
            )
        self.reserve = Reserve(self._folder)
        self.reusable_bytes = 0  # in the file's empty pages
        self._drawn = False  # on the reserve, for the open transaction
        self.reserve.draw(wholly=True)  # even reading needs room for the log's index
        with translated():
            self._connection = sqlite3.connect(
                f"{path.absolute().as_uri()}?mode=rw",
                uri=True,
                isolation_level=None,
                check_same_thread=False,
            )
        # The library's own error for text that is not UTF-8 would quote the row.
        self._connection.text_factory = lambda text: text.decode(errors="replace")
        try:
            self._set_up(create)
        except BaseException:
            self.close()
            raise

    def _set_up(self, create: int | None) -> None:
        self._page_bytes = 0
        if create:
            with self.transaction():
                self.rows(f"PRAGMA application_id = {APPLICATION_ID}")
                for version in range(1, create + 1):
                    self.extend_to(version)
        if self.value("PRAGMA application_id") != APPLICATION_ID:
            raise Damaged("this file is not a Paraph vault")
        if not 1 <= (version := self.format_version()) <= FORMAT_VERSION:
            raise StoreFault(f"the vault has format {version}", "install the release that wrote it")
        for pragma in (
            "journal_mode = WAL",
            "synchronous = FULL",
            "secure_delete = ON",
            "cache_size = -512",  # KiB; the kernel caches the file too
            "temp_store = MEMORY",
            "wal_autocheckpoint = 4000",  # pages; a bulk sync rewrites the same ones many times
            "journal_size_limit = 25165824",
        ):
            self.rows(f"PRAGMA {pragma}")
        self._page_bytes = self.value("PRAGMA page_size")
        self._count_reusable()

    def format_version(self) -> int:
        return int(self.value("PRAGMA user_version"))

    def extend_to(self, version: int) -> None:
        """Add that format's tables to those of the one before, in the open transaction."""
        script = "schema.sql" if version == 1 else f"format_{version}.sql"
        statement = ""  # one at a time, because `executescript` would commit
        for line in (files(__package__) / script).read_text().splitlines(keepends=True):
            statement += line
            if sqlite3.complete_statement(statement):
                self.rows(statement)
                statement = ""
        self.rows(f"PRAGMA user_version = {version}")

    def rows(self, sql: str, *values: object) -> Sequence[Any]:
        with self._lock:
            # After some errors SQLite rolls back by itself, and would commit what follows alone.
            if self._in_transaction and not self._connection.in_transaction:
                raise StoreFault("the vault gave up part-way through a change", "check the disk")
            if not self._drawn and sql.startswith(_WRITES):
                self._drawn = self._in_transaction
                self._scrub |= self.reserve.draw()  # on a full disk the log must not grow
            try:
                return self._connection.execute(sql, values).fetchall()
            except (sqlite3.Error, UnicodeDecodeError) as error:  # it may quote a damaged schema
                raise _fault(error, self._folder) from error

    def value(self, sql: str, *values: object) -> Any:
        """The first column of the first row, or None."""
        rows = self.rows(sql, *values)
        return rows[0][0] if rows else None

    def scrub_after_commit(self) -> None:
        """Old copies of deleted rows linger in the write-ahead log until it is emptied."""
        self._scrub = True

    def refill_reserve(self) -> None:
        with self._lock:  # never between a draw and its commit
            self.reserve.refill()

    def make_room(self) -> None:
        """Merge the log now if it is long, or SQLite will, in a commit that someone waits for."""
        with self._lock:
            if self._commits >= _COMMITS_A_LOG:
                self._commits = 0
                self.rows("PRAGMA wal_checkpoint(PASSIVE)")

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All or nothing, and on disk when it ends. An inner one is part of the outer."""
        with self._lock:
            if self._in_transaction:
                yield
                return
            before = self._connection.total_changes
            self.rows("BEGIN")
            self._in_transaction = True
            try:
                yield
                for name, write in self.at_commit.items():
                    write(name)
                changed = self._connection.total_changes != before
                self._commit(changed)
            except BaseException:
                with suppress(sqlite3.Error):  # SQLite may have rolled back already
                    self._connection.rollback()
                self._end(changed=False)
                raise
            self._end(changed=changed)

    def afterwards(self, work: Callable[[], object]) -> None:
        """Do this in a transaction of its own, once any that is open has ended, in either way."""
        with self.transaction():
            self._afterwards.append(work)

    def once_committed(self, work: Callable[[], object]) -> None:
        """For what is kept in memory, and must not count a change that is rolled back."""
        self._once_committed.append(work)

    def _commit(self, changed: bool) -> None:
        try:
            self.rows("COMMIT")
        except FileDamaged:
            # After meeting a bad page, SQLite will not commit even a read that got round it.
            if changed:
                raise
            self._connection.rollback()

    def _end(self, *, changed: bool) -> None:
        self._in_transaction = self._drawn = False
        self.memo.clear()
        self.at_commit.clear()
        committed, self._once_committed = self._once_committed, []
        if changed:
            for work in committed:
                work()
            self._commits += 1
            if self._scrub:
                self.empty_log()
            self._count_reusable()
            self.on_commit()
            for watcher in self.commit_watchers:
                watcher()
        if self._afterwards and not self._draining:  # each piece of work ends here again
            self._draining = True
            try:
                self._drain()
            finally:
                self._draining = False

    def _drain(self) -> None:
        while self._afterwards:
            work = self._afterwards.pop(0)
            try:
                with self.transaction():
                    work()
            except StoreFault as error:
                _log.error("%s", error)

    def _count_reusable(self) -> None:
        with suppress(StoreFault):
            self.reusable_bytes = self.value("PRAGMA freelist_count") * self._page_bytes

    def empty_log(self) -> None:
        # The commit stands whatever happens here. If a backup is reading, try after the next.
        with self._lock, suppress(StoreFault):
            patience_ms = self.value("PRAGMA busy_timeout")
            self.rows("PRAGMA busy_timeout = 0")
            try:
                self._scrub = bool(self.value("PRAGMA wal_checkpoint(TRUNCATE)"))
            finally:
                self.rows(f"PRAGMA busy_timeout = {patience_ms}")

    def close(self) -> None:
        with self._lock:
            self._connection.close()


def check_pages(path: Path) -> None:
    """On a connection of its own, since signing would wait for the shared one."""
    address = f"{path.absolute().as_uri()}?mode=ro"
    with translated(), closing(sqlite3.connect(address, uri=True)) as db:
        if db.execute("PRAGMA integrity_check(1)").fetchone() != ("ok",):
            raise FileDamaged


@contextmanager
def translated() -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise _fault(error) from error


def _fault(error: Exception, folder: Path | None = None) -> StoreFault:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    if code in _DAMAGE_CODES or isinstance(error, UnicodeDecodeError):
        return FileDamaged()
    # With no room for the log's index, SQLite reports a plain I/O error.
    full = code == sqlite3.SQLITE_FULL or (
        folder and shutil.disk_usage(folder).free < _NEARLY_FULL_BYTES
    )
    remedy = "the disk is full, so free some space" if full else "check the disk and folder"
    return StoreFault(f"the vault cannot be used ({error})", f"{remedy}")
