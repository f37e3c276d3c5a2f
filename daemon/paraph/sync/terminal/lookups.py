"""Asking the hub about the customer at the counter, ahead of the next batch."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress

from paraph.errors import InputError
from paraph.store.subject_store import SubjectStore
from paraph.store.vault import Vault
from paraph.subjects.ids import canonical_id
from paraph.subjects.record import Record, facts_in
from paraph.subjects.state import SubjectState
from paraph.v1.sync_pb2 import Found, Lookup

VISITOR_WAIT_S = 2

Ask = Callable[[Lookup], "Future[Found]"]


class Lookups:
    """The way from a signing's thread to the link, while there is one."""

    def __init__(self) -> None:
        self._ask: Ask | None = None

    @contextmanager
    def served_by(self, ask: Ask) -> Iterator[None]:
        self._ask = ask
        try:
            yield
        finally:
            if self._ask is ask:
                self._ask = None

    def ask(self, lookup: Lookup) -> "Future[Found] | None":
        ask = self._ask
        return ask(lookup) if ask else None


class FreshSubject:
    """One signing's view of its subject: what is stored, and what the hub has said meanwhile.

    What the hub says is never stored, so a visitor's template lasts only as long as this does.
    """

    def __init__(
        self,
        vault: Vault,
        load: Callable[[], SubjectState],
        ask: Callable[[Record], "tuple[Future[Found] | None, bool]"],
    ) -> None:
        self._vault, self._load = vault, load
        self._read()
        self._reply, self.is_visitor = ask(self._stored.record)
        self._found = Found()
        if self._reply and self.is_visitor:  # there is nothing to match against without it
            wait([self._reply], VISITOR_WAIT_S)

    @property
    def refusal(self) -> str:
        """Why the hub has not lent a visitor's template, if it has said."""
        return self._found.refusal

    def current(self) -> SubjectState:
        """It never waits, and costs little unless something has changed."""
        subjects = self._vault.subjects
        if subjects.writes != self._writes:
            self._writes = subjects.writes
            if subjects.version(self._stored.record.subject) != self._version:
                self._read()
        if (reply := self._reply) and reply.done():
            self._reply = None
            if not (reply.cancelled() or reply.exception()):
                self._found, self._fresh = reply.result(), None
        if self._fresh is None:
            self._fresh = self._with_found(self._stored)
        return self._fresh

    def put(self, record: Record) -> None:
        """Store what `record` adds to the one that `current` gave, in the same transaction."""
        stored, fresh = self._stored, self._fresh or self._stored
        if fresh is not stored:
            record = stored.record.merged(record.news_for(fresh.record))
        SubjectStore(self._vault).put(stored, record)

    def _read(self) -> None:
        subjects = self._vault.subjects
        with self._vault.transaction():
            self._stored = self._load()
            self._writes = subjects.writes
            self._version = subjects.version(self._stored.record.subject)
        self._fresh: SubjectState | None = None

    def _with_found(self, stored: SubjectState) -> SubjectState:
        message = self._found.record
        if canonical_id(message.subject) == canonical_id(stored.record.subject):
            with suppress(InputError):  # a hub's mistake must not stop a signing
                record = stored.record.merged(facts_in(message))
                now_ms = self._vault.clock.running_ms()
                return stored.with_record(record, now_ms, message.failed_ago_ms)
        return stored
