"""Finding one signature enrolled under two customers."""

import threading
import time
from collections.abc import Iterator

from paraph.audit_actions import Action
from paraph.errors import Damaged, InputError
from paraph.hub.context import HubContext
from paraph.roles import Caller
from paraph.rpc import paging
from paraph.signature.classic.identification import Gallery, Sketch, same_signature
from paraph.signature.codec import decode_token, unpack_tokens
from paraph.signature.features import ink_samples
from paraph.signature.template import MAX_ENROLLED
from paraph.signature.token import Token
from paraph.store.tables.subjects import SubjectRow
from paraph.subjects.ids import canonical_id, check_subject
from paraph.subjects.record import FactEntry, Record
from paraph.subjects.state import unknown
from paraph.v1 import identification_pb2 as api

SERVICE = api.DESCRIPTOR.services_by_name["IdentificationService"]
PAGE_S = 5.0


class IdentificationService:
    """The index is built at first use, and lives in memory only.

    The vault is read a row at a time, outside any transaction, so syncing carries on meanwhile.
    """

    def __init__(self, office: HubContext) -> None:
        self._office = office
        self._lock = threading.Lock()
        self._gallery = Gallery()
        self._ways: dict[str, list[bytes]] = {}  # what each subject's sketches are of
        self._through_change = 0

    def find_duplicates(
        self, request: api.FindDuplicatesRequest, caller: Caller
    ) -> api.FindDuplicatesResponse:
        after, office = paging.position(request.page_token), self._office
        subject = request.subject and check_subject(request.subject)
        record = office.shelf.get(subject).record if subject else None
        if record and not record.active:
            raise unknown(record)
        give_up_at = time.monotonic() + PAGE_S
        found = api.FindDuplicatesResponse()
        with self._lock:
            if not self._catch_up(give_up_at):
                found.next_page_token = str(after)
            elif record:
                self._search(record, found, both_ways=True)
            else:
                self._search_all(after, give_up_at, found)

        with office.vault.transaction():
            for place, pair in reversed(list(enumerate(found.pairs))):
                # Either may have been erased while the search ran.
                if not (self._current(pair.subject) and self._current(pair.other_subject)):
                    del found.pairs[place]
            detail = f"{found.searched} searched, {len(found.pairs)} found"
            office.audit(Action.DUPLICATES, caller, subject, detail)
        return found

    def forget_the_departed(self) -> None:
        """Keeps an erased customer's sketch from lingering until the next search."""
        with self._lock:
            if self._ways:
                self._catch_up(time.monotonic() + PAGE_S)

    def _catch_up(self, give_up_at: float) -> bool:
        """Returns whether the index holds every change."""
        subjects = self._office.vault.subjects
        while subjects.count_changes(self._through_change):
            for row in subjects.changes(self._through_change, paging.MAX_PAGE):
                if row.stored:
                    self._index(Record.parse(row.stored.record))
                self._through_change = row.position
                if time.monotonic() > give_up_at:
                    return False
        return True

    def _index(self, record: Record) -> None:
        subject, ways = canonical_id(record.subject), [way.id for way in record.ways]
        if self._ways.get(subject, []) == ways:
            return
        for way_id in self._ways.pop(subject, []):
            self._gallery.remove(_key(subject, way_id))
        if ways:
            self._ways[subject] = ways
        for way in record.ways:
            if tokens := _enrolled(way):
                self._gallery.put(_key(subject, way.id), Sketch.of(tokens))

    def _search_all(self, after: int, give_up_at: float, found: api.FindDuplicatesResponse) -> None:
        for row in self._usable_rows(after):
            if row.stored:
                self._search(Record.parse(row.stored.record), found, both_ways=False)
            else:
                found.unreadable += 1
            if time.monotonic() > give_up_at:
                found.next_page_token = str(row.position)
                return

    def _usable_rows(self, after: int) -> Iterator[SubjectRow]:
        start = None
        while start != after:
            start = after
            for row in self._office.vault.subjects.page(start, paging.MAX_PAGE, only="usable"):
                after = row.position
                yield row

    def _search(self, record: Record, found: api.FindDuplicatesResponse, both_ways: bool) -> None:
        """A search of everyone looks only at later ids, so that it meets each pair once."""
        subject, signatures = canonical_id(record.subject), _signatures(record)
        if not signatures:
            found.unreadable += bool(record.active)
            return

        def eligible(key: str) -> bool:
            return _subject(key) != subject if both_ways else _subject(key) > subject

        found.searched += 1
        same = set()
        for tokens in signatures:
            for other in {*map(_subject, self._gallery.lookalikes(Sketch.of(tokens), eligible))}:
                theirs = self._current(other)
                if theirs and any(same_signature(tokens, each) for each in _signatures(theirs)):
                    same.add(other)
        for other in sorted(same):
            found.pairs.add(subject=subject, other_subject=other)

    def _current(self, subject: str) -> Record | None:
        """The subject's record, if its template is still the one in the index."""
        try:
            record = self._office.shelf.get(subject).record
        except Damaged:
            return None
        indexed = record.active and record.active.id in self._ways.get(subject, [])
        return record if indexed else None


def _key(subject: str, way_id: bytes) -> str:
    """The gallery has a sketch for each way of signing."""
    return f"{subject}/{way_id.hex()}"


def _subject(key: str) -> str:
    return key.rpartition("/")[0]


def _signatures(record: Record) -> list[list[Token]]:
    return [tokens for way in record.ways if (tokens := _enrolled(way))]


def _enrolled(way: FactEntry) -> list[Token]:
    """Empty if there are none that can be matched: one bad template must not stop a search."""
    try:
        tokens = [*map(decode_token, unpack_tokens(way.samples.tokens))]
        for token in tokens:
            ink_samples(token)
    except InputError:
        return []
    return tokens if len(tokens) <= MAX_ENROLLED else []
