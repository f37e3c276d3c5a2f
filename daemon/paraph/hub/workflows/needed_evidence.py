"""The evidence that a live template rests on: its enrolment, and each signature added since."""

from collections.abc import Iterator, Sequence

from paraph.audit_actions import Action
from paraph.subjects.record import Record
from paraph.v1.evidence_pb2 import AuditEntry


def may_be_needed(entry: AuditEntry) -> bool:
    """By some template, at some time. A manager can add an inconclusive signature."""
    return _enrols(entry) or _adapts(entry) or entry.outcome == "inconclusive"


def needed(record: Record | None, history: Sequence[AuditEntry]) -> set[tuple[str, int]]:
    """By author and sequence. With no record to go by, all that might be."""
    if record is None or not record.facts:
        found = [*filter(may_be_needed, history)]
    else:
        found = [*_sources(record, history)]
    added = {(e.author, e.request_id) for e in found if e.action == Action.ADD_REFERENCE}
    found += [e for e in history if (e.author, e.request_id) in added and may_be_needed(e)]
    return {(entry.author, entry.sequence) for entry in found}


def _sources(record: Record, history: Sequence[AuditEntry]) -> Iterator[AuditEntry]:
    """A fact and its entry are made in one transaction, so they are nearest in running time."""
    for each in record.facts:
        fact = each.fact
        if each.kind == "adaptation":
            at, candidates = fact.adaptation.at, [*filter(_adapts, history)]
        elif each.kind in ("enrolment", "way"):
            at = fact.way.samples.at if each.kind == "way" else fact.enrolment.at
            candidates = [*filter(_enrols, history)]
        else:
            continue
        candidates = [entry for entry in candidates if entry.author == fact.author]
        gaps = [abs(entry.at.running_ms - at.running_ms) for entry in candidates]
        nearest = min(gaps, default=0)
        yield from (e for e, gap in zip(candidates, gaps, strict=True) if gap == nearest)


def _enrols(entry: AuditEntry) -> bool:
    is_enrolment = entry.action in (Action.ENROL, Action.IMPORT) and bool(entry.evidence_sha256)
    return is_enrolment and entry.outcome != "refused"


def _adapts(entry: AuditEntry) -> bool:
    """A terminal of the first release says so only in words, and its entries are signed."""
    in_words = entry.action == Action.VERIFY and entry.detail.endswith("; added to the template")
    return entry.adapted or entry.action == Action.ADD_REFERENCE or in_words
