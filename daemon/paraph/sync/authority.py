"""The hub's half of a round, for records: what it takes from a terminal, and what it shows it."""

import hmac
from collections.abc import Iterable
from typing import Any

from paraph.errors import InputError, NotAllowed
from paraph.signature.template import MAX_ENROLLED
from paraph.subjects.ids import check_branches, check_id
from paraph.subjects.record import Known, Record
from paraph.sync.replica import VOIDED
from paraph.sync.shelf import BATCH_BYTES, BATCH_ITEMS, Shelf, Shelved, one_batch
from paraph.v1.evidence_pb2 import AuditEntry
from paraph.v1.hub_pb2 import Member
from paraph.v1.record_pb2 import Ruling, SubjectRecord
from paraph.v1.store_pb2 import HubState
from paraph.v1.sync_pb2 import Answer, Offer
from paraph.vault.errors import Damaged
from paraph.vault.tokens import decode_token, unpack_tokens
from paraph.vault.vault import Vault

MAX_RECORD_BYTES = 4 << 20
MAX_FACTS = 10_000  # two for each terminal where the subject ever failed
# The hub lets a record grow less far, so that a terminal can always add to it and offer it.
FULL_RECORD_BYTES, FULL_RECORD_FACTS = 3 << 20, 9_000
MAX_NEW_INK = 20  # enrolments and adaptations in one offered record
EVERYWHERE = "*"

_HUB_ONLY = ("erasure", "ruling")


class RecordAuthority:
    """Call it inside a transaction."""

    def __init__(self, vault: Vault, state: HubState) -> None:
        self._vault, self._state, self._shelf = vault, state, Shelf(vault)

    def exchange(self, terminal: Member, offer: Offer, answer: Answer) -> list[str]:
        """Take the offered records, and fill in the answer's. Returns alerts."""
        if len(offer.records) > BATCH_ITEMS:
            raise InputError(f"an offer holds at most {BATCH_ITEMS} records")
        if max(offer.cursor, offer.complete_through) > offer.seen.change:
            raise InputError("the offer's cursor is past the position it has seen")
        views: dict[str, SubjectRecord] = {}
        alerts: list[str] = []
        size = 0
        for message in offer.records:
            offered = self._checked(terminal, message)
            view = view_for(terminal, self._admit(terminal, offered, alerts))
            answer.records_taken += 1
            if view != offered:
                views[view.subject] = view.message()
                size += views[view.subject].ByteSize()
            if size >= BATCH_BYTES:
                break
        if offer.wanted:
            views[offer.wanted] = view_for(terminal, self._shelf.get(offer.wanted).record).message()

        answer.cursor = offer.cursor
        for change, stored in one_batch(self._vault.subjects.changes(offer.cursor, BATCH_ITEMS)):
            if stored is None:
                raise Damaged("a subject's record on the hub is damaged")
            answer.cursor = change
            views[stored.record.subject] = view_for(terminal, Record.parse(stored.record)).message()
        if answer.cursor == offer.cursor:  # the last change may have gone with a damaged record
            answer.cursor = self._vault.subjects.last_change()
        answer.more = answer.cursor < self._vault.subjects.last_change()
        answer.records.extend(views.values())
        return alerts

    def stating(self, record: Record, **kind: Any) -> Record:
        return self.stamped(record.stating(self._vault.signer.id, **kind))

    def stamped(self, record: Record) -> Record:
        return record.merged(self._stamped(known) for known in record.facts if not known.stamp)

    def ruled(self, record: Record, enrolment: bytes, branches: Iterable[str]) -> Record:
        scope = check_branches(branches)
        ruling = Ruling(
            revision=record.ruling.revision + 1,
            restores=self._state.restores,
            enrolment=enrolment,
            branches=scope,
            exposed_to=sorted({*record.ruling.exposed_to, *(scope or [EVERYWHERE])}),
        )
        return self.stating(record, ruling=ruling)

    def store(self, before: Shelved, record: Record) -> Shelved:
        shelved = self._shelf.put(before, record)
        if record.era != before.record.era:
            self._vault.subjects.mark_erased(record.subject)
        return shelved

    def _checked(self, terminal: Member, message: SubjectRecord) -> Record:
        check_id(message.subject)
        if _exceeds(message, MAX_RECORD_BYTES, MAX_FACTS):
            raise InputError(
                f"a record is at most {MAX_RECORD_BYTES >> 20} MiB and {MAX_FACTS:,} facts"
            )
        offered = Record.parse(message)
        if (
            sum(not k.stamp and k.kind in ("enrolment", "adaptation") for k in offered.facts)
            > MAX_NEW_INK
        ):
            raise InputError(f"a record holds at most {MAX_NEW_INK} new enrolments and adaptations")
        for known in offered.facts:
            if known.stamp:
                if not hmac.compare_digest(known.stamp, self._stamped(known).stamp):
                    raise NotAllowed("a fact bears a stamp that this hub did not make")
            elif known.fact.author != terminal.id or known.kind in _HUB_ONLY:
                raise NotAllowed("a terminal may state facts only as itself")
            else:
                _check_content(known)
        return offered

    def _admit(self, terminal: Member, offered: Record, alerts: list[str]) -> Record:
        def alert(action: str, text: str) -> None:
            entry = self._note(action, terminal, offered)
            alerts.append(f"{text}: see the hub's audit entry {entry}")

        before = self._shelf.get(offered.subject)
        # Stamped facts are news only to a hub that has been restored.
        record = before.record.merged(known for known in offered.facts if known.stamp)
        if record.era != before.record.era and before.record.of_kind("enrolment"):
            alert(VOIDED, "it brought back a lost erasure, which voided an enrolment")
        seen = {known.id for known in record.facts}
        news = [known for known in offered.facts if known.id not in seen and not known.stamp]
        if record.has_customer and not in_scope(terminal, record):
            allowed = [known for known in news if _harmless(known, record)]
            if len(allowed) < len(news):
                self._note("out-of-scope-change", terminal, record)
            news = allowed
        scope = record.branches  # a replacement made offline may not know that it was limited
        grown = record.merged(map(self._stamped, news))
        if news and _exceeds(grown.message(), FULL_RECORD_BYTES, FULL_RECORD_FACTS):
            # To refuse the offer would let one subject stop this terminal's sync for good.
            if any(known.kind != "failures" for known in news):
                alert("record-full", "its change to a full record was dropped")
            grown = record.merged(self._stamped(k) for k in news if k.kind == "failures")
        record = grown

        arrived = {known.id for known in news}
        for known in record.of_kind("enrolment"):
            if known.id in arrived and record.has_customer:
                self._note("enrolment-held", terminal, record)
            elif known.id in arrived:
                record = self.ruled(record, known.id, known.fact.enrolment.branches or scope)
        return self.store(before, record).record

    def _stamped(self, known: Known) -> Known:
        return known._replace(stamp=hmac.digest(self._state.stamp_key, known.body, "sha256")[:16])

    def _note(self, action: str, terminal: Member, record: Record) -> int:
        entry = AuditEntry(action=action, actor=f"terminal:{terminal.name}", subject=record.subject)
        return self._vault.audit.append(entry)


def in_scope(terminal: Member, record: Record) -> bool:
    return not record.ruling.branches or terminal.branch in record.ruling.branches


def view_for(terminal: Member, record: Record) -> Record:
    """Every terminal learns that a subject exists, so that none enrols it again. Few get ink."""
    shown = {known.id for known in record.held if known.fact.author == terminal.id}
    if in_scope(terminal, record):
        shown.add(record.ruling.enrolment)
    return record.with_ink_of(shown)


def _harmless(known: Known, record: Record) -> bool:
    """Whether a terminal outside the subject's scope may state this."""
    if known.kind == "retirement":
        return known.fact.retirement.enrolment != record.ruling.enrolment
    return known.kind in ("enrolment", "failures")


def _exceeds(message: SubjectRecord, size: int, facts: int) -> bool:
    return message.ByteSize() > size or len(message.facts) > facts


def _check_content(known: Known) -> None:
    if not known.kind:
        raise InputError("a fact is of a kind that this hub does not know; upgrade the hub first")
    if known.kind == "enrolment":
        check_branches(known.fact.enrolment.branches)
        _check_tokens(known.fact.enrolment.tokens, known.fact.enrolment.count)
    elif known.kind == "adaptation":
        _check_tokens(known.fact.adaptation.tokens, 1)


def _check_tokens(packed: bytes, count: int) -> None:
    tokens = unpack_tokens(packed)
    if len(tokens) != count or not 0 < count <= MAX_ENROLLED:
        raise InputError(f"a fact must hold the 1 to {MAX_ENROLLED} tokens that it declares")
    for token in tokens:
        decode_token(token)
