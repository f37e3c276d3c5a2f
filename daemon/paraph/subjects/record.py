"""A subject's record: a set of facts that holders can merge, in any order, to one result."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from functools import cached_property
from hashlib import sha256
from typing import Any, NamedTuple, Self

from google.protobuf.message import DecodeError

from paraph.errors import InputError
from paraph.v1.record_pb2 import Fact, Ruling, SealedFact, SubjectRecord

# Part of the protocol. A matcher may use fewer.
KEPT_ADAPTATIONS = 5


class Known(NamedTuple):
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


class Record:
    """Immutable, and always free of superseded facts."""

    def __init__(self, subject: str, facts: Iterable[Known] = ()) -> None:
        self.subject = subject
        by_id: dict[bytes, Known] = {}
        for known in facts:
            if known.id not in by_id or known.stamp > by_id[known.id].stamp:
                by_id[known.id] = known
        erasures = sorted(known.id for known in by_id.values() if known.kind == "erasure")
        self.era = sha256(b"".join(erasures)).digest() if erasures else b""
        current = [k for k in by_id.values() if k.kind == "erasure" or k.fact.era == self.era]
        self.facts = sorted(_not_superseded(current), key=lambda known: known.id)

    @classmethod
    def parse(cls, message: SubjectRecord) -> Self:
        facts = [Known.parse(sealed.fact, sealed.stamp) for sealed in message.facts]
        if any(known.fact.subject != message.subject for known in facts):
            raise InputError("a subject's record holds a fact about another subject")
        return cls(message.subject, facts)

    def message(self) -> SubjectRecord:
        facts = [SealedFact(fact=known.body, stamp=known.stamp) for known in self.facts]
        return SubjectRecord(subject=self.subject, facts=facts)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Record) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def __repr__(self) -> str:
        return f"<Record of {sorted(known.kind for known in self.facts)}>"

    def _identity(self) -> tuple[object, ...]:
        return self.subject, *((known.id, known.stamp) for known in self.facts)

    def merged(self, facts: Iterable[Known]) -> "Record":
        return Record(self.subject, [*self.facts, *facts])

    def stating(self, author: str, **kind: Any) -> "Record":
        """This record with one new fact, given as a field of `Fact`."""
        fact = Fact(subject=self.subject, author=author, era=self.era, **kind)
        return self.merged([Known.parse(fact.SerializeToString())])

    def with_ink_of(self, enrolments: Container[bytes]) -> "Record":
        """This record without any other enrolment, or adaptation of one."""

        def stays(known: Known) -> bool:
            if known.kind == "adaptation":
                return known.fact.adaptation.enrolment in enrolments
            return known.kind != "enrolment" or known.id in enrolments

        kept = list(filter(stays, self.facts))
        return self if len(kept) == len(self.facts) else Record(self.subject, kept)

    def of_kind(self, kind: str) -> list[Known]:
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
    def active(self) -> Known | None:
        """The hub's choice; failing that, an enrolment that the hub has yet to see."""
        for known in self.of_kind("enrolment"):
            if known.id == self.ruling.enrolment if self.has_customer else not known.stamp:
                return known
        return None

    @property
    def branches(self) -> Sequence[str]:
        """Where the customer's template may be used; none means everywhere."""
        if self.has_customer:
            return self.ruling.branches
        return self.active.fact.enrolment.branches if self.active else ()

    @property
    def held(self) -> list[Known]:
        return [known for known in self.of_kind("enrolment") if known is not self.active]

    @property
    def adaptations(self) -> list[Known]:
        """Of the active enrolment, oldest first."""
        mine = self.active.id if self.active else None
        found = [k for k in self.of_kind("adaptation") if k.fact.adaptation.enrolment == mine]
        return sorted(found, key=lambda known: known.fact.adaptation.order)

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


def _not_superseded(facts: Sequence[Known]) -> Iterator[Known]:
    retired = {known.fact.retirement.enrolment for known in facts if known.kind == "retirement"}
    rounds = _rounds(facts)
    # Facts that compete for a slot, by rank. Ids break ties, the same way everywhere.
    slots: dict[tuple[str, object], list[tuple[tuple[int, ...], Known]]] = defaultdict(list)
    for known in facts:
        fact, kind = known.fact, known.kind
        if kind == "adaptation":
            of = fact.adaptation.enrolment
            if of not in retired and fact.adaptation.round >= rounds.get(of, 0):
                slots[kind, of].append(((fact.adaptation.round, fact.adaptation.order), known))
        elif kind == "reversal":
            slots[kind, fact.reversal.enrolment].append(((fact.reversal.round,), known))
        elif kind == "failures":
            slots[kind, fact.author].append(((fact.failures.count,), known))
        elif kind == "pardon":
            slots[kind, fact.pardon.terminal].append(((fact.pardon.count,), known))
        elif kind == "ruling":
            slots[kind, None].append(((fact.ruling.revision, -fact.ruling.restores), known))
        elif kind != "enrolment" or known.id not in retired:
            yield known
    for (kind, _), ranked in slots.items():
        ranked.sort(key=lambda entry: (entry[0], entry[1].id), reverse=True)
        yield from (known for _, known in ranked[: KEPT_ADAPTATIONS if kind == "adaptation" else 1])


def _rounds(facts: Iterable[Known]) -> dict[bytes, int]:
    reversals = [known.fact.reversal for known in facts if known.kind == "reversal"]
    return {each.enrolment: each.round for each in sorted(reversals, key=lambda r: r.round)}
