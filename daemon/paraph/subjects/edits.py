"""What can be done to a record, each as the facts that say so."""

from paraph.subjects.record import Record
from paraph.v1.common_pb2 import Moment, Origin
from paraph.v1.record_pb2 import Adaptation, Enrolment, Failures, Pardon, Retirement, Reversal


def with_failure(record: Record, terminal: str) -> Record:
    # A pardon is ahead of the count if this terminal was restored from a backup.
    count = max(record.failure_counts.get(terminal, (0, 0))) + 1
    return record.stating(terminal, failures=Failures(count=min(count, 2**32 - 1)))


def with_failures_forgiven(record: Record, author: str) -> Record:
    for terminal, (failed, forgiven) in record.failure_counts.items():
        if failed > forgiven:
            record = record.stating(author, pardon=Pardon(terminal=terminal, count=failed))
    return record


def with_enrolment_retired(record: Record, author: str, enrolment: bytes) -> Record:
    return record.stating(author, retirement=Retirement(enrolment=enrolment))


def with_no_enrolment(record: Record, author: str) -> Record:
    for known in record.of_kind("enrolment"):
        record = with_enrolment_retired(record, author, known.id)
    return with_failures_forgiven(record, author)


def with_enrolment(record: Record, author: str, enrolment: Enrolment) -> Record:
    """In place of any that this holder has."""
    return with_no_enrolment(record, author).stating(author, enrolment=enrolment)


def with_adaptation(
    record: Record, author: str, tokens: bytes, origin: Origin.ValueType, at: Moment
) -> Record:
    assert record.active
    last = max((known.fact.adaptation.order for known in record.adaptations), default=0)
    adaptation = Adaptation(
        enrolment=record.active.id,
        round=record.round_of(record.active.id),
        order=last + 1,
        at=at,
        origin=origin,
        tokens=tokens,
    )
    return record.stating(author, adaptation=adaptation)


def with_adaptations_reversed(record: Record, author: str) -> Record:
    assert record.active
    reversal = Reversal(enrolment=record.active.id, round=record.round_of(record.active.id) + 1)
    return record.stating(author, reversal=reversal)
