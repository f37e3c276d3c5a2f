"""An archive: a folder of ZIP files, each a stretch of a terminal's chain with its evidence."""

import io
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path

from google.protobuf.message import DecodeError

from paraph.audit_actions import Action
from paraph.crypto.evidence_sealing import ARCHIVE_FORMAT_VERSION, record_name
from paraph.crypto.signing import key_id
from paraph.errors import InputError
from paraph.store.chain_check import checked_entry
from paraph.v1.evidence_pb2 import AuditEntry
from paraph.v1.retention_pb2 import ArchivePart

_CHAIN = "chain"
_MAX_PART_BYTES = 64 << 20


@dataclass
class ArchiveSummary:
    terminal_key: bytes
    first: int = 0
    last: int = 0
    records: int = 0
    problems: list[str] = field(default_factory=list)


def pack(part: ArchivePart) -> tuple[str, bytes]:
    """A file's name and content. The name differs if the content does."""
    chain = ArchivePart(format_version=part.format_version, terminal_key=part.terminal_key)
    entries, file = entries_of(part), io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for entry, record in zip(entries, part.records, strict=True):
            chain.records.add(entry=record.entry)
            if record.evidence:
                archive.writestr(zipfile.ZipInfo(_member(entry)), record.evidence)
        archive.writestr(zipfile.ZipInfo(_CHAIN), chain.SerializeToString())
    data, span = file.getvalue(), f"{entries[0].sequence:09}-{entries[-1].sequence:09}"
    return f"{key_id(part.terminal_key)[:8]}-{span}-{sha256(data).hexdigest()[:8]}.zip", data


def read_part(path: Path) -> ArchivePart:
    """With its evidence, and every signature and digest checked."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > _MAX_PART_BYTES:
                raise InputError(f"it is over the limit of {_MAX_PART_BYTES >> 20} MiB")
            part, names = ArchivePart.FromString(archive.read(_CHAIN)), set(archive.namelist())
            if part.format_version != ARCHIVE_FORMAT_VERSION:
                raise InputError(f"it has format {part.format_version}", "install a later release")
            for record in part.records:
                if (name := _member(AuditEntry.FromString(record.entry.body))) in names:
                    record.evidence = archive.read(name)
        entries_of(part)
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from error
    except (zipfile.BadZipFile, DecodeError, KeyError, ValueError, RuntimeError, EOFError) as error:
        raise InputError(f"{path.name} is damaged, or is no part of an archive") from error
    return part


def entries_of(part: ArchivePart) -> list[AuditEntry]:
    return [checked_entry(record, part.terminal_key) for record in part.records]


def check_archive(folder: Path, terminal_key: bytes) -> ArchiveSummary:
    """That terminal's parts must make one unbroken chain, with all the evidence that it names."""
    found, digest, lacking = ArchiveSummary(terminal_key), b"", set[int]()
    for entry, body, has_evidence in _walk(folder, found):
        sequence = entry.sequence
        if sequence <= found.last:  # a run that was cut short, or a restore, repeats a stretch
            if has_evidence and sequence in lacking:
                lacking.remove(sequence)
                found.records += 1
            continue
        if found.last and sequence > found.last + 1:
            found.problems.append(f"entries {found.last + 1} to {sequence - 1} are missing")
        elif found.last and entry.previous != digest:
            found.problems.append(f"entry {sequence} does not follow from the one before")
        found.first, found.last, digest = found.first or sequence, sequence, sha256(body).digest()
        found.records += has_evidence
        if entry.evidence_sha256 and not has_evidence:
            lacking.add(sequence)
        if entry.action == Action.DESTROY_EVIDENCE:
            lacking -= {each for named in entry.records for each in named.sequences}
    found.problems += [f"the evidence of entry {each} is not here" for each in sorted(lacking)]
    if not (found.last or found.problems):
        found.problems.append("the folder holds no archive of that terminal")
    return found


def _walk(folder: Path, found: ArchiveSummary) -> Iterator[tuple[AuditEntry, bytes, bool]]:
    for path in sorted(folder.glob(f"{key_id(found.terminal_key)[:8]}-*.zip")):
        try:
            part = read_part(path)
            if part.terminal_key != found.terminal_key:
                raise InputError(f"{path.name} was signed by another key")
        except (InputError, OSError) as error:
            found.problems.append(str(error))
            continue
        for record in part.records:
            yield AuditEntry.FromString(record.entry.body), record.entry.body, bool(record.evidence)


def _member(entry: AuditEntry) -> str:
    return f"{record_name(entry.author, entry.sequence, entry.evidence_sha256)}.evidence"
