"""A hub's holds and orders to destroy evidence, as state rows."""

from collections.abc import Iterator

from google.protobuf.empty_pb2 import Empty

from paraph.store.deletions import RETENTION
from paraph.store.vault import Vault
from paraph.v1.evidence_pb2 import AuditEntry
from paraph.v1.retention_pb2 import Destruction, Hold, OwedDestruction, RetentionOrder, StoredHolds

_HOLDS = f"{RETENTION}holds/"
_DESTRUCTIONS = f"{RETENTION}destruction/"
_OWED = f"{RETENTION}owed/"


class Holds:
    """Legal holds, which keep evidence past its period."""

    def __init__(self, vault: Vault) -> None:
        self._state, self._key = vault.state, vault.tables.key

    def every(self) -> list[Hold]:
        """Released ones too, oldest first."""
        rows = self._state.under(_HOLDS, StoredHolds).values()
        return sorted((hold for row in rows for hold in row.holds), key=lambda h: h.at.running_ms)

    def put(self, hold: Hold) -> bool:
        """False if that says nothing new. A release is final, in whatever order it comes."""
        name = self._name(hold.subject, hold.request_id)
        holds = {each.id: each for each in self._state.get(name, StoredHolds).holds}
        if hold.id in holds and holds[hold.id].released >= hold.released:
            return False
        self._state.put(name, StoredHolds(holds=(holds | {hold.id: hold}).values()))
        return True

    def cover(self, entry: AuditEntry) -> bool:
        names = (self._name(entry.subject, ""), self._name("", entry.request_id))
        rows = (self._state.get(name, StoredHolds) for name in names)
        return any(not hold.released for row in rows for hold in row.holds)

    def _name(self, subject: str, request_id: str) -> str:
        key = self._key("subject", subject) if subject else self._key("request", request_id)
        return _HOLDS + key.hex()


class Destructions:
    """Orders to destroy evidence, and what each terminal has yet to confirm."""

    def __init__(self, vault: Vault) -> None:
        self._state = vault.state

    def known(self, destruction: Destruction) -> bool:
        return bool(self._state.get(_DESTRUCTIONS + destruction.id, Destruction).id)

    def put(self, destruction: Destruction) -> None:
        self._state.put(_DESTRUCTIONS + destruction.id, destruction)

    def owed_by(self, terminal: str) -> OwedDestruction:
        return self._state.get(_OWED + terminal, OwedDestruction)

    def put_owed(self, terminal: str, owed: OwedDestruction) -> None:
        self._state.put(_OWED + terminal, owed)


def lasting_orders(vault: Vault) -> Iterator[RetentionOrder]:
    """What a journal that is made afresh must hold."""
    for hold in Holds(vault).every():
        yield RetentionOrder(hold=hold)
    for destruction in vault.state.under(_DESTRUCTIONS, Destruction).values():
        yield RetentionOrder(destruction=destruction)


def carry_retention(present: Vault, restored: Vault) -> None:
    """Give a restored backup the holds and orders of the vault that it replaces."""
    for name, row in present.state.under(RETENTION, Empty).items():  # fields pass through unread
        if name.startswith(_HOLDS):
            for hold in present.state.get(name, StoredHolds).holds:
                Holds(restored).put(hold)
        else:
            restored.state.put(name, row)
