"""Whether an audit chain is whole."""

from hashlib import sha256
from typing import NamedTuple

from google.protobuf.message import DecodeError

from paraph.crypto.signing import AUDIT, is_signed_by, key_id
from paraph.errors import InputError
from paraph.store.tables.audit import Audit, AuditRow
from paraph.v1.audit_pb2 import ChainProgress, ChainReport
from paraph.v1.evidence_pb2 import AuditEntry, AuditRecord, ChainHead

MAX_PROBLEMS = 20
_PAGE = 500


class Chain(NamedTuple):
    """A chain in a vault, and where it is known to begin and end."""

    name: str
    public_key: bytes
    head: ChainHead
    anchor: ChainHead = ChainHead()  # the last entry pruned
    evidence_expired_through: int = 0  # before deletions were audited
    doubt: str = ""  # what the hub holds against it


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


class ChainWalk:
    """Takes `progress` further along a chain, noting every break on the way.

    Evidence may be absent only if an entry says that it was deleted.
    """

    def __init__(self, audit: Audit, chain: Chain, progress: ChainProgress) -> None:
        self._audit, self._chain, self._progress = audit, chain, progress
        self._report = progress.report
        self._report.author, self._report.name = key_id(chain.public_key), chain.name
        self._parents: set[bytes] = set()

    def begin_after(self, sequence: int) -> None:
        """For a range, which hangs from whatever entry comes before it."""
        rows = self._audit.of(self._report.author, sequence - 1, 1)
        self._move_to(
            sequence, *(_digest(r.record) for r in rows if r.record and r.sequence == sequence)
        )

    def advance(self, through: int, most: int) -> int:
        """Returns how many entries it read, which is under `most` once there are no more."""
        report, anchor, read = self._report, self._chain.anchor, 0
        if report.last_sequence <= anchor.sequence:
            self._move_to(anchor.sequence, anchor.digest)
        while read < most:
            after, absent = report.last_sequence, []
            for row in self._audit.of(report.author, after, min(_PAGE, most - read), through):
                read += 1
                if self._lacks_evidence(row):
                    absent.append(row.sequence)
            deleted = self._audit.deleted_among(report.author, absent)
            report.deleted_records += len(deleted)
            for sequence in sorted(set(absent) - deleted):
                gone = (
                    f"the evidence of entry {sequence} is gone, and no entry records its deletion"
                )
                _note(report, gone)
            if report.last_sequence == after:
                break
        return read

    def final_report(self, through: int) -> ChainReport:
        """With what is wrong at the end, which a later walk may find otherwise."""
        report, head = ChainReport(), self._chain.head
        report.CopyFrom(self._report)
        last, end, digests = (
            report.last_sequence,
            min(head.sequence, through),
            self._progress.digests,
        )
        if last < end:
            _note(report, f"entries {last + 1} to {end} are missing from the end")
        elif last == head.sequence and digests and head.digest not in digests:
            _note(report, f"entry {last} is not the one that was written")
        elif report.entries and last > head.sequence and not self._holds_last():
            _note(report, f"the chain had reached entry {last}, which is no longer there")
        if self._chain.doubt:
            report.problems.append(self._chain.doubt)
        return report

    def _holds_last(self) -> bool:
        rows = self._audit.of(self._report.author, self._report.last_sequence - 1, 1)
        return any(not row.record or _digest(row.record) in self._progress.digests for row in rows)

    def _move_to(self, sequence: int, *digests: bytes) -> None:
        self._report.last_sequence, self._progress.digests[:] = sequence, digests

    def _lacks_evidence(self, row: AuditRow) -> bool:
        """Check one entry."""
        report, last, sequence = self._report, self._report.last_sequence, row.sequence
        report.entries += 1
        if sequence <= last:
            _note(report, f"the chain forks at entry {last}")
        else:
            self._parents = set(self._progress.digests) if sequence == last + 1 else set()
            self._move_to(sequence)
        if sequence > last + 1:
            _note(report, f"entries {last + 1} to {sequence - 1} are missing")
        if row.record is None:
            _note(report, f"entry {sequence} is damaged or was edited")
            return False
        try:
            entry = checked_entry(row.record, self._chain.public_key)
        except InputError as error:
            _note(report, f"entry {sequence}: {error}")
            return False
        self._progress.digests.append(_digest(row.record))
        if self._parents and entry.previous not in self._parents:
            _note(report, f"entry {sequence} does not follow from the one before")
        if misfiling := self._audit.misfiling(row, entry):
            _note(report, f"entry {sequence} is filed under another {misfiling}")
        if row.evidence_damaged:
            _note(report, f"the evidence of entry {sequence} is damaged")
            return False
        absent = bool(entry.evidence_sha256) and not row.record.evidence
        return absent and sequence > self._chain.evidence_expired_through


def _digest(record: AuditRecord) -> bytes:
    return sha256(record.entry.body).digest()


def _note(report: ChainReport, problem: str) -> None:
    if len(report.problems) < MAX_PROBLEMS:
        report.problems.append(problem)
