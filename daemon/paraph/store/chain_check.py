"""Whether an audit chain is whole."""

from collections.abc import Iterator
from hashlib import sha256

from google.protobuf.message import DecodeError

from paraph.crypto.signing import AUDIT, is_signed_by, key_id
from paraph.errors import InputError
from paraph.store.deletions import Deletions, Sequences
from paraph.store.tables.audit import Audit, AuditRow
from paraph.v1.audit_pb2 import ChainReport
from paraph.v1.evidence_pb2 import AuditEntry, AuditRecord, ChainHead

MAX_PROBLEMS = 20
_PAGE = 500


def checked_entry(record: AuditRecord, public_key: bytes) -> AuditEntry:
    """The entry, if it is that key's own and its evidence is the one it names."""
    if not is_signed_by(public_key, AUDIT, record.entry):
        raise InputError("an audit entry is not signed by its terminal")
    try:
        entry = AuditEntry.FromString(record.entry.body)
    except DecodeError as error:
        raise InputError("an audit entry is malformed") from error
    if entry.author != key_id(public_key) or not 0 < entry.sequence < 2**63:
        raise InputError("an audit entry is not part of its terminal's chain")
    if record.evidence and sha256(record.evidence).digest() != entry.evidence_sha256:
        raise InputError("the evidence is not the one that its audit entry names")
    return entry


def check_chain(
    audit: Audit,
    public_key: bytes,
    *,
    anchor: ChainHead,
    head: ChainHead,
    deletions: Deletions,
    evidence_expired_through: int = 0,
) -> ChainReport:
    """Walk from just after `anchor` to `head`, reporting every break on the way.

    Evidence may be absent only if an entry says that it was deleted. `deletions` gathers those.
    """
    report = ChainReport(author=key_id(public_key))

    def note(problem: str) -> None:
        if len(report.problems) < MAX_PROBLEMS:
            report.problems.append(problem)

    last, absent = anchor.sequence, Sequences()
    parents: set[bytes] = set()
    digests = {anchor.digest}  # of the entries numbered `last`: several, after a fork
    for row in _rows(audit, report.author, last):
        report.entries += 1
        if row.sequence == last:
            note(f"the chain forks at entry {last}")
        else:
            parents, digests = digests, set()
        if row.sequence > last + 1:
            note(f"entries {last + 1} to {row.sequence - 1} are missing")
            parents = set()
        last = row.sequence
        if row.record is None:
            note(f"entry {last} is damaged or was edited")
            continue
        try:
            entry = checked_entry(row.record, public_key)
        except InputError as error:
            note(f"entry {last}: {error}")
            continue
        digests.add(sha256(row.record.entry.body).digest())
        if parents and entry.previous not in parents:
            note(f"entry {last} does not follow from the one before")
        if row.filed_under != audit.filing(entry):
            note(f"entry {last} is filed under another subject or request")
        deletions.note(entry)
        if row.evidence_damaged:
            note(f"the evidence of entry {last} is damaged")
        elif entry.evidence_sha256 and not row.record.evidence and last > evidence_expired_through:
            absent.add(last)
    if any(absent.without(deletions.of[report.author])):  # it may have gone during the walk
        for row in _rows(audit, deletions.keeper, deletions.read_through):
            if row.record:
                deletions.note(AuditEntry.FromString(row.record.entry.body))
    report.deleted_records = absent.count()
    for sequence in absent.without(deletions.of[report.author]):
        report.deleted_records -= 1
        note(f"the evidence of entry {sequence} is gone, and no entry records its deletion")
    if last < head.sequence:
        note(f"entries {last + 1} to {head.sequence} are missing from the end")
    elif last == head.sequence and digests and head.digest not in digests:
        note(f"entry {last} is not the one that was written")
    report.last_sequence = last
    return report


def _rows(audit: Audit, author: str, after: int) -> Iterator[AuditRow]:
    while True:
        before = after
        for row in audit.of(author, after, _PAGE):
            after = row.sequence
            yield row
        if after == before:
            return
