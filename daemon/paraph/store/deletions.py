"""Which evidence the audit chain says was deleted, so that the rest can be called missing."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from paraph.audit_actions import Action
from paraph.v1.evidence_pb2 import AuditEntry, RecordList

# Audit actions.
DELETIONS = (Action.EXPIRE_EVIDENCE, Action.DESTROY_EVIDENCE, Action.ARCHIVE_EVIDENCE)

# State rows.
RETENTION = "retention/"
EXPIRED_IN_FORMAT_1 = f"{RETENTION}expired/"

_BLOCK = 1024


def record_lists(entries: Iterable[AuditEntry]) -> list[RecordList]:
    sequences = defaultdict(list)
    for entry in entries:
        sequences[entry.author].append(entry.sequence)
    return [RecordList(author=author, sequences=each) for author, each in sequences.items()]


class Sequences:
    """A set that takes a bit for each, since a hub deletes millions."""

    def __init__(self) -> None:
        self._blocks: dict[int, int] = defaultdict(int)

    def add(self, sequence: int) -> None:
        self._blocks[sequence // _BLOCK] |= 1 << sequence % _BLOCK

    def count(self) -> int:
        return sum(bits.bit_count() for bits in self._blocks.values())

    def without(self, other: "Sequences") -> Iterator[int]:
        for block, bits in sorted(self._blocks.items()):
            if bits := bits & ~other._blocks.get(block, 0):
                yield from (block * _BLOCK + bit for bit in range(_BLOCK) if bits >> bit & 1)


class Deletions:
    """The deletions read so far. A vault's own chain speaks for any, another only for itself."""

    def __init__(self, keeper: str) -> None:
        self.keeper = keeper
        self.of: dict[str, Sequences] = defaultdict(Sequences)
        self.read_through = 0  # of the vault's own chain

    def note(self, entry: AuditEntry) -> None:
        own = entry.author == self.keeper
        if own:
            self.read_through = entry.sequence
        if entry.action in DELETIONS:
            for named in entry.records:
                if own or named.author == entry.author:
                    for sequence in named.sequences:
                        self.of[named.author].add(sequence)
