"""Destroying evidence in a vault, and in the older copies of it that lie in its folder."""

from collections.abc import Sequence

from paraph.audit_actions import Action
from paraph.store.sqlite.replaced import change_each
from paraph.store.tables.audit import Kept
from paraph.store.vault import Vault
from paraph.v1.evidence_pb2 import AuditEntry, RecordList


def destroy_evidence(vault: Vault, entry: AuditEntry, records: Sequence[Kept] = ()) -> None:
    """Call it in a transaction. `entry` names the records."""
    entry.action = Action.DESTROY_EVIDENCE
    vault.audit.delete_evidence(entry, records)
    vault.scrub_after_commit()
    change_each(vault, lambda old: old.audit.drop_named(entry.records))


def destroy_copies(vault: Vault, sequences: Sequence[int]) -> None:
    """On the hub's order. The entry names any that were pruned too, as it is the confirmation."""
    named = RecordList(author=vault.signer.id, sequences=sequences)
    destroy_evidence(vault, AuditEntry(actor="hub:hub", records=[named]))
