"""The signed hash chain of everything done here, and on a hub the chains of its terminals."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from hashlib import sha256
from typing import Any, NamedTuple

from paraph.audit_actions import Action
from paraph.crypto.cipher import keyed_name
from paraph.crypto.signing import AUDIT, Signer
from paraph.errors import Damaged
from paraph.store.clock import Clock
from paraph.store.deletions import DELETIONS, record_lists
from paraph.store.tables.state import State, Tables
from paraph.v1.evidence_pb2 import AuditEntry, AuditRecord, ChainHead, RecordList, Signed
from paraph.v1.store_pb2 import ChainState

CHAIN = "chain"

_MAX_NAMED = 1000  # records of one chain that another's entry is filed under
# A flipped byte can also change a column's type.
_IDENTITY_COLUMNS = "id, author, CAST(sequence AS INTEGER), CAST(ifnull(key, '') AS BLOB)"
_ENTRY_COLUMNS = "id, author, sequence, key, subject_key, request_key, entry"


class AuditRow(NamedTuple):
    """An entry with its evidence, as far as they can be read."""

    id: int
    sequence: int
    record: AuditRecord | None  # None if the entry is damaged
    evidence_damaged: bool
    filed_under: tuple[bytes | None, bytes | None]  # its subject's and its request's keys


class Kept(NamedTuple):
    """An entry whose evidence is here."""

    id: int
    entry: AuditEntry
    received_at_ms: int = 0  # on a hub


class Audit:
    """The table of audit entries, each with any evidence that it names."""

    def __init__(self, tables: Tables, signer: Signer, clock: Clock) -> None:
        self._tables, self._db, self._state = tables, tables.db, State(tables)
        self._signer, self._clock = signer, clock
        self.appended: Counter[tuple[str, str]] = Counter()  # by action and outcome, since opening

    def resume(self) -> None:
        """Carry on from the stored head, and from its running time."""
        with self._db.transaction():  # so that any damage met here is audited at the right time
            self._clock.resume(self.chain().running_ms)
            if self._is_behind():
                raise Damaged("the audit chain's head is not the latest", "restore a backup")

    def note_damage(self, what: str, subject: str) -> None:
        if not self._is_behind():  # or the entry would fork the chain
            self.append(AuditEntry(action=Action.DAMAGE, subject=subject, detail=what))

    def chain(self) -> ChainState:
        return self._state.get(CHAIN, ChainState)

    def append(self, entry: AuditEntry, evidence: bytes = b"") -> int:
        """Complete, sign and store an entry of this vault's own chain. Returns its sequence."""
        with self._db.transaction():
            chain = self.chain()
            entry.author, entry.previous = self._signer.id, chain.head.digest
            entry.sequence = chain.head.sequence + 1
            entry.at.CopyFrom(self._clock.moment())
            entry.evidence_sha256 = sha256(evidence).digest() if evidence else b""
            signed = self._signer.sign(AUDIT, entry.SerializeToString())
            self.keep(entry, AuditRecord(entry=signed, evidence=evidence))
            chain.head.CopyFrom(head_of(entry, signed))
            self._save(chain)
            self._db.once_committed(lambda: self.appended.update([(entry.action, entry.outcome)]))
        return entry.sequence

    def save_running_time(self) -> None:
        with self._db.transaction():
            self._save(self.chain())

    def keep(self, entry: AuditEntry, record: AuditRecord, *, received: bool = False) -> bool:
        """Store a checked record. False if it was here already."""
        tables = self._tables
        key = keyed_name(tables.index_key, "entry", record.entry.body)
        identity = identity_of(entry.author, entry.sequence, key)
        added = self._db.rows(
            "INSERT INTO audit (author, sequence, key, subject_key, request_key, "
            "received_at_ms, entry, evidence) VALUES (?, ?, ?, ?, ?, ?, ?, ?) "
            "ON CONFLICT DO NOTHING RETURNING id",
            entry.author,
            entry.sequence,
            key,
            *self.filing(entry),
            self._clock.running_ms() if received and record.evidence else None,
            tables.cipher.pack(record.entry, "audit", identity),
            tables.cipher.encrypt(record.evidence, "evidence", identity)
            if record.evidence
            else None,
        )
        if added and entry.records:
            self._follow(added[0][0], entry)
        return bool(added)

    def note_export(self, actor: str, read: Sequence[AuditEntry]) -> None:
        """One entry for them all, which `find` shows to each of their subjects."""
        entry = AuditEntry(action=Action.EXPORT_EVIDENCE, actor=actor, records=record_lists(read))
        entry.detail = f"records: {len(read):,}"
        self.append(entry)

    def delete_evidence(self, entry: AuditEntry, records: Sequence[Kept] = ()) -> None:
        """Their entries stay. `entry` is made to name them, unless it names records already."""
        with self._db.transaction():
            self._drop_evidence([kept.id for kept in records])
            if not entry.records:
                entry.records.extend(record_lists(kept.entry for kept in records))
            entry.detail = f"records: {sum(len(named.sequences) for named in entry.records):,}"
            self.append(entry)

    def drop_named(self, lists: Iterable[RecordList]) -> None:
        """For a deletion that is audited already. After a fork, a number does not say which."""
        self._drop_evidence([rows[0][0] for rows in self._named(lists) if len(rows) == 1])

    def catch_up(self, later: "Audit") -> bool:
        """Take what a later copy of this vault has added. False if it is not a later copy."""
        chain, author = self.chain(), self._signer.id
        theirs, after = later.chain(), chain.head.sequence
        if theirs.head.sequence <= after:
            return theirs.head == chain.head
        while rows := list(later.of(author, after, 100)):
            after = rows[-1].sequence
            for record in (row.record for row in rows if row.record):
                entry = AuditEntry.FromString(record.entry.body)
                if (
                    entry.sequence - 1 == chain.head.sequence
                    and entry.previous != chain.head.digest
                ):
                    return False  # the first entry, so nothing has been taken
                self.keep(entry, record)
        chain.head.CopyFrom(theirs.head)
        if theirs.anchor.sequence > chain.anchor.sequence:
            chain.anchor.CopyFrom(theirs.anchor)
            self._drop_start(chain.anchor.sequence)
        self._save(chain)
        return True

    def filing(self, entry: AuditEntry) -> tuple[bytes | None, bytes | None]:
        """The keys by which `find` comes upon it."""
        key, subject, request_id = self._tables.key, entry.subject, entry.request_id
        return (
            key("subject", subject) if subject else None,
            key("request", request_id) if request_id else None,
        )

    def of(self, author: str, after_sequence: int, limit: int) -> Iterator[AuditRow]:
        """One chain, in order. Entries of a fork share a sequence, and are never split up."""
        return self._read(
            "author = ?1 AND sequence IN (SELECT sequence FROM audit "
            "WHERE author = ?1 AND sequence > ?2 ORDER BY sequence LIMIT ?3) ORDER BY sequence, id",
            *(author, after_sequence, limit),
        )

    def find(
        self, *, subject: str, request_id: str, beyond: int | None, limit: int, newest_first: bool
    ) -> Iterator[AuditRow]:
        """Records in the order they were stored, from the row after `beyond`."""
        tests: dict[str, object] = {"TRUE = ?": True}
        if subject:
            about = (
                "id IN (SELECT id FROM audit WHERE subject_key = ?2 "
                "UNION ALL SELECT audit_id FROM mentions WHERE subject_key = ?2)"
            )
            tests[about] = self._tables.key("subject", subject)
        if request_id:
            tests["request_key = ?"] = self._tables.key("request", request_id)
        if beyond is not None:
            tests["id < ?" if newest_first else "id > ?"] = beyond
        order = "DESC" if newest_first else "ASC"
        return self._read(
            f"{' AND '.join(tests)} ORDER BY id {order} LIMIT ?", *tests.values(), limit
        )

    def authors(self) -> set[str]:
        rows = self._db.rows("SELECT DISTINCT author FROM audit")
        return {author for (author,) in rows if isinstance(author, str)}

    def count_entries(self, subject: str) -> int:
        sql = "SELECT count(*) FROM audit WHERE subject_key = ?"
        return int(self._db.value(sql, self._tables.key("subject", subject)))

    def history(self, subject: str) -> list[AuditEntry]:
        """The subject's entries that can be read, without the cost of their evidence."""
        key = self._tables.key("subject", subject)
        return [each.entry for each in self._entries("subject_key = ? ORDER BY id", key)]

    def neighbours(self, entry: AuditEntry, limit: int, *, later: bool) -> Iterator[AuditEntry]:
        """Those before or after it in its chain, nearest first."""
        side = "> ? ORDER BY sequence" if later else "< ? ORDER BY sequence DESC"
        selection = f"author = ? AND sequence {side} LIMIT ?"
        found = self._entries(selection, entry.author, entry.sequence, limit)
        return (each.entry for each in found)

    def evidence_of(self, *, subject: str = "", request_id: str = "") -> list[Kept]:
        """A subject's if one is named, and otherwise a request's."""
        kind, name = ("subject", subject) if subject else ("request", request_id)
        selection = f"{kind}_key = ? AND typeof(evidence) != 'null'"
        return list(self._entries(selection, self._tables.key(kind, name)))

    def kept(self, row_id: int) -> Kept | None:
        """None if the entry is damaged."""
        return next(self._entries("id = ?", row_id), None)

    def prune(self, through: int) -> None:
        """Drop the start of this vault's own chain, remembering where the rest hangs from.

        Dropping evidence is audited. Dropping entries alone is not, or it would never end.
        """
        chain = self.chain()
        if through <= chain.anchor.sequence:
            return
        for row in self.of(self._signer.id, through - 1, 1):
            if row.sequence == through and row.record:
                chain.anchor.sequence = through
                chain.anchor.digest = sha256(row.record.entry.body).digest()
                records = self._drop_start(through)
                self._save(chain)
                if records:
                    detail = f"records: {records:,}, up to entry {through}; the hub has had them"
                    self.append(AuditEntry(action=Action.PRUNE, detail=detail))
                return

    def _drop_start(self, through: int) -> int:
        """Returns how many of them had evidence."""
        start, values = "FROM audit WHERE author = ? AND sequence <= ?", (self._signer.id, through)
        self._db.rows(f"DELETE FROM mentions WHERE audit_id IN (SELECT id {start})", *values)
        dropped = self._db.rows(f"DELETE {start} RETURNING typeof(evidence) != 'null'", *values)
        return sum(had for (had,) in dropped)

    def _follow(self, row_id: int, entry: AuditEntry) -> None:
        """File it under its records' subjects, and if it is a deletion made here, carry it out.

        That way a backup which is brought up to date does not bring evidence back.
        """
        own, lists = entry.author == self._signer.id, list(entry.records)
        if not own:
            sequences = entry.records[0].sequences[:_MAX_NAMED]
            lists = [RecordList(author=entry.author, sequences=sequences)]
        for key in {key for rows in self._named(lists) for _, key in rows if key}:
            self._db.rows("INSERT INTO mentions VALUES (?, ?) ON CONFLICT DO NOTHING", key, row_id)
        if own and entry.action in DELETIONS:
            self.drop_named(lists)

    def _named(self, lists: Iterable[RecordList]) -> Iterator[Sequence[Any]]:
        sql = "SELECT id, subject_key FROM audit WHERE author = ? AND sequence = ?"
        for named in lists:
            for sequence in named.sequences:
                yield self._db.rows(sql, named.author, min(sequence, 2**63 - 1))

    def _drop_evidence(self, row_ids: Sequence[int]) -> None:
        # An UPDATE would leave the rows' pages half empty for good, where this packs them.
        sql = (
            "DELETE FROM audit WHERE id = ? AND typeof(evidence) != 'null' "
            f"RETURNING {_ENTRY_COLUMNS}"
        )
        for row in [row for row_id in row_ids for row in self._db.rows(sql, row_id)]:
            self._db.rows(
                f"INSERT INTO audit ({_ENTRY_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?)", *row
            )
            self._db.scrub_after_commit()

    def _entries(self, selection: str, *values: object) -> Iterator[Kept]:
        sql = f"SELECT {_IDENTITY_COLUMNS}, received_at_ms, entry FROM audit WHERE {selection}"
        for row_id, author, sequence, key, received_at_ms, data in self._db.rows(sql, *values):
            try:
                identity = identity_of(author, sequence, key)
                signed = self._tables.cipher.unpack(Signed, data, "audit", identity)
            except Damaged:
                continue
            yield Kept(row_id, AuditEntry.FromString(signed.body), received_at_ms or 0)

    def _is_behind(self) -> bool:
        """Whether there are entries beyond the head."""
        head = self.chain().head
        try:
            return any(row.record for row in self.of(self._signer.id, head.sequence, 1))
        except Damaged:
            return False  # `paraph audit verify` will say so

    def _save(self, chain: ChainState) -> None:
        chain.running_ms = self._clock.running_ms()
        self._state.put(CHAIN, chain)

    def _read(self, selection: str, *values: object) -> Iterator[AuditRow]:
        sql = f"SELECT {_IDENTITY_COLUMNS}, subject_key, request_key FROM audit WHERE {selection}"
        for row_id, author, sequence, key, subject_key, request_key in self._db.rows(sql, *values):
            record, whole, identity = None, False, identity_of(author, sequence, key)
            with suppress(Damaged):
                rows = self._db.rows("SELECT entry, evidence FROM audit WHERE id = ?", row_id)
                if not rows:
                    continue  # pruned meanwhile
                entry, evidence = rows[0]
                record = AuditRecord(
                    entry=self._tables.cipher.unpack(Signed, entry, "audit", identity)
                )
                if evidence is not None:
                    record.evidence = self._tables.cipher.decrypt(evidence, "evidence", identity)
                whole = True
            yield AuditRow(row_id, sequence or 0, record, not whole, (subject_key, request_key))


def head_of(entry: AuditEntry, signed: Signed) -> ChainHead:
    return ChainHead(sequence=entry.sequence, digest=sha256(signed.body).digest())


def identity_of(author: str, sequence: int, key: bytes) -> bytes:
    return f"{author}/{sequence}/".encode() + key
