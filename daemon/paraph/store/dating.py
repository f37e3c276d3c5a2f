"""When an entry may really have been made, if its clock was not trusted."""

import math
from typing import NamedTuple

from paraph.store.tables.audit import Audit
from paraph.v1.common_pb2 import Moment
from paraph.v1.evidence_pb2 import AuditEntry

_REACH = 1000  # entries searched in each direction


class _Stretch(NamedTuple):
    """Entries of one chain, and the nearest trusted times around them."""

    sequences: range
    before: Moment | None
    after: Moment | None


class Dating:
    """At least as much real time passes as running time, so trusted entries bound the others."""

    def __init__(self, audit: Audit) -> None:
        self._audit = audit
        self._stretches: dict[str, _Stretch] = {}

    def bounds_unix_ms(self, entry: AuditEntry) -> tuple[float, float] | None:
        """None if no trusted entry is near."""
        stretch = self._stretches.get(entry.author)
        if stretch is None or entry.sequence not in stretch.sequences:
            stretch = self._stretches[entry.author] = self._around(entry)
        if not (stretch.before or stretch.after):
            return None

        def reckoned(at: Moment | None, unknown: float) -> float:
            return at.unix_ms + entry.at.running_ms - at.running_ms if at else unknown

        one, other = reckoned(stretch.before, -math.inf), reckoned(stretch.after, math.inf)
        return min(one, other), max(one, other)  # drift can swap them

    def _around(self, entry: AuditEntry) -> _Stretch:
        (first, before), (last, after) = (self._nearest(entry, later) for later in (False, True))
        return _Stretch(range(first, last + 1), before, after)

    def _nearest(self, entry: AuditEntry, later: bool) -> tuple[int, Moment | None]:
        sequence = entry.sequence
        for other in self._audit.neighbours(entry, _REACH, later=later):
            sequence = other.sequence
            if other.at.trusted:
                return sequence, other.at
        return sequence, None
