"""A subject's record: a set of facts that holders can merge, in any order, to one result."""

import hmac
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from hashlib import sha256
from typing import Any, NamedTuple, Self

from google.protobuf.message import DecodeError

from paraph.errors import InputError
from paraph.subjects.ids import canonical_id
from paraph.v1.common_pb2 import SUSPENSION_REASON_SPECIMEN
from paraph.v1.record_pb2 import Enrolment, Fact, Ruling, SubjectRecord

# Part of the protocol. A matcher may use fewer.
KEPT_ADAPTATIONS = 5
KEPT_MARKS = 220  # the last 200, and room for those made offline at the same time

_KEPT = {"adaptation": KEPT_ADAPTATIONS, "mark": KEPT_MARKS}
_INK = ("enrolment", "way", "adaptation", "mark")


class FactEntry(NamedTuple):
    id: bytes
    kind: str
    fact: Fact
    body: bytes
    stamp: bytes

    @classmethod
    def parse(cls, body: bytes, stamp: bytes = b"") -> Self:
        try:
            fact = Fact.FromString(body)
        except DecodeError as error:
            raise InputError("a fact in a subject's record is malformed") from error
        return cls(sha256(body).digest()[:16], fact.WhichOneof("kind") or "", fact, body, stamp)

    def stamped(self, key: bytes) -> Self:
        return self._replace(stamp=hmac.digest(key, self.body, "sha256")[:16])

    @property
    def enrolment_id(self) -> bytes:
        """Of the enrolment that this ink is or adds to."""
        if self.kind == "adaptation":
            return self.fact.adaptation.parent or self.fact.adaptation.enrolment
        return self.fact.way.enrolment if self.kind == "way" else self.id

    @property
    def samples(self) -> Enrolment:
        """Of an enrolment or a way."""
        return self.fact.way.samples if self.kind == "way" else self.fact.enrolment


class Record:
    """Immutable, and always free of superseded facts."""

    def __init__(self, subject: str, facts: Iterable[FactEntry] = ()) -> None:
        self.subject = subject
        by_id: dict[bytes, FactEntry] = {}
        for known in facts:
            if known.id not in by_id or known.stamp > by_id[known.id].stamp:
                by_id[known.id] = known
        erasures = sorted(known.id for known in by_id.values() if known.kind == "erasure")
        self.era = sha256(b"".join(erasures)).digest() if erasures else b""
        current = [k for k in by_id.values() if k.kind == "erasure" or k.fact.era == self.era]
        self.facts = sorted(_not_superseded(current), key=lambda known: known.id)

    @classmethod
    def parse(cls, message: SubjectRecord) -> Self:
        facts = [FactEntry.parse(s.fact, s.stamp) for s in (*message.facts, *message.respelt_facts)]
        spellings = {message.subject, *(known.fact.subject for known in facts)}
        if len({*map(canonical_id, spellings)}) > 1:
            raise InputError("a subject's record holds a fact about another subject")
        return cls(message.subject, facts)

    def message(self) -> SubjectRecord:
        message = SubjectRecord(subject=self.subject)
        for known in self.facts:
            facts = message.facts if known.fact.subject == self.subject else message.respelt_facts
            facts.add(fact=known.body, stamp=known.stamp)
        return message

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Record) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def __repr__(self) -> str:
        return f"<Record of {sorted(known.kind for known in self.facts)}>"

    def _identity(self) -> tuple[object, ...]:
        return self.subject, *((known.id, known.stamp) for known in self.facts)

    def merged(self, facts: Iterable[FactEntry]) -> "Record":
        return Record(self.subject, [*self.facts, *facts])

    def stating(self, author: str, **kind: Any) -> "Record":
        """This record with one new fact, given as a field of `Fact`."""
        fact = Fact(subject=self.subject, author=author, era=self.era, **kind)
        return self.merged([FactEntry.parse(fact.SerializeToString())])

    def stamped(self, key: bytes) -> "Record":
        return self.merged(known.stamped(key) for known in self.facts if not known.stamp)

    def keeping_ink(self, stays: Callable[[FactEntry], bool]) -> "Record":
        """This record without any other fact that holds a signature, or a mark of one."""
        kept = [known for known in self.facts if known.kind not in _INK or stays(known)]
        return self if len(kept) == len(self.facts) else Record(self.subject, kept)

    def of_kind(self, kind: str) -> list[FactEntry]:
        return [known for known in self.facts if known.kind == kind]

    @cached_property
    def ruling(self) -> Ruling:
        return next((known.fact.ruling for known in self.of_kind("ruling")), Ruling())

    @cached_property
    def has_customer(self) -> bool:
        """The hub has named an enrolment that no manager has retired, held here or not."""
        retired = {known.fact.retirement.enrolment for known in self.of_kind("retirement")}
        return bool(self.ruling.enrolment) and self.ruling.enrolment not in retired

    @cached_property
    def active(self) -> FactEntry | None:
        """The hub's choice; failing that, an enrolment that the hub has yet to see."""
        for known in self.of_kind("enrolment"):
            chosen = known.id == self.ruling.enrolment if self.has_customer else not known.stamp
            if chosen and not self.suspends(known):
                return known
        return None

    def suspends(self, enrolment: FactEntry) -> bool:
        card_checked = enrolment.fact.enrolment.card_checked
        return any(
            each.spared != enrolment.id
            and not (card_checked and each.reason == SUSPENSION_REASON_SPECIMEN)
            for each in (known.fact.suspension for known in self.of_kind("suspension"))
        )

    @property
    def needs_manager(self) -> bool:
        return bool(self.held or self.of_kind("suspension"))

    @property
    def branches(self) -> Sequence[str]:
        """Where the customer's template may be used; none means everywhere."""
        if self.active and not self.has_customer:
            return self.scope_for(self.active.fact.enrolment)
        return self.ruling.branches

    def scope_for(self, enrolment: Enrolment) -> Sequence[str]:
        """Only someone who knew the latest ruling can widen it."""
        asked, ruled = enrolment.branches, self.ruling.branches
        if asked and (not ruled or enrolment.known_revision == self.ruling.revision):
            return asked
        return [branch for branch in asked if branch in ruled] or ruled

    @property
    def held(self) -> list[FactEntry]:
        return [known for known in self.of_kind("enrolment") if known is not self.active]

    @property
    def ways(self) -> list[FactEntry]:
        """The active enrolment, and then each way of signing added to it."""
        if not self.active:
            return []
        return [self.active, *(k for k in self.of_kind("way") if k.enrolment_id == self.active.id)]

    @property
    def adaptations(self) -> list[FactEntry]:
        """Of every way in force."""
        return [known for way in self.ways for known in self.adaptations_of(way)]

    def adaptations_of(self, way: FactEntry) -> list[FactEntry]:
        """Oldest first."""
        found = [k for k in self.of_kind("adaptation") if k.fact.adaptation.enrolment == way.id]
        return sorted(found, key=lambda known: known.fact.adaptation.order)

    @property
    def marks(self) -> list[bytes]:
        return [known.fact.mark.fingerprint for known in self.of_kind("mark")]

    @property
    def last_mark_order(self) -> int:
        orders = (known.fact.mark.order for known in self.of_kind("mark"))
        return max(orders, default=_marks_dropped(self.facts))

    @property
    def was_known(self) -> bool:
        """False if all there is are erasures of an id that no customer had."""
        return any(not known.fact.erasure.of_unknown for known in self.facts)

    def round_of(self, enrolment: bytes) -> int:
        return _rounds(self.facts).get(enrolment, 0)

    @cached_property
    def failure_counts(self) -> dict[str, tuple[int, int]]:
        """For each terminal: failures ever, and how many of them are forgiven."""
        failed = {k.fact.author: k.fact.failures.count for k in self.of_kind("failures")}
        pardons = {k.fact.pardon.terminal: k.fact.pardon.count for k in self.of_kind("pardon")}
        return {t: (failed.get(t, 0), pardons.get(t, 0)) for t in sorted({*failed, *pardons})}

    @property
    def failures(self) -> int:
        """In a row, over all terminals."""
        counts = self.failure_counts.values()
        return min(sum(max(0, failed - forgiven) for failed, forgiven in counts), 2**31)


def _not_superseded(facts: Sequence[FactEntry]) -> Iterator[FactEntry]:
    retired = {known.fact.retirement.enrolment for known in facts if known.kind == "retirement"}
    rounds, marks_dropped = _rounds(facts), _marks_dropped(facts)
    # Facts that compete for a slot, by rank. Ids break ties, the same way everywhere.
    slots: dict[tuple[str, object], list[tuple[tuple[int, ...], FactEntry]]] = defaultdict(list)
    for known in facts:
        fact, kind = known.fact, known.kind
        if kind == "mark":
            if fact.mark.order > marks_dropped:
                slots[kind, None].append(((fact.mark.order,), known))
        elif kind == "adaptation":
            of, root = fact.adaptation.enrolment, known.enrolment_id
            if not {of, root} & retired and fact.adaptation.round >= rounds.get(root, 0):
                slots[kind, of].append(((fact.adaptation.round, fact.adaptation.order), known))
        elif kind == "reversal":
            slots[kind, fact.reversal.enrolment].append(((fact.reversal.round,), known))
        elif kind == "failures":
            slots[kind, fact.author].append(((fact.failures.count,), known))
        elif kind == "pardon":
            slots[kind, fact.pardon.terminal].append(((fact.pardon.count,), known))
        elif kind == "ruling":
            slots[kind, None].append(((fact.ruling.revision, -fact.ruling.restores), known))
        elif kind in ("enrolment", "way", "suspension"):
            if not {known.id, known.enrolment_id} & retired:
                yield known
        else:
            yield known
    for (kind, _), ranked in slots.items():
        ranked.sort(key=lambda entry: (entry[0], entry[1].id), reverse=True)
        yield from (known for _, known in ranked[: _KEPT.get(kind, 1)])


def _marks_dropped(facts: Iterable[FactEntry]) -> int:
    retirements = (known.fact.retirement for known in facts if known.kind == "retirement")
    return max((each.marks_through for each in retirements), default=0)


def _rounds(facts: Iterable[FactEntry]) -> dict[bytes, int]:
    reversals = [known.fact.reversal for known in facts if known.kind == "reversal"]
    return {each.enrolment: each.round for each in sorted(reversals, key=lambda r: r.round)}
