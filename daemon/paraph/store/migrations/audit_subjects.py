"""Format 2: audit entries are filed under their subject's canonical id."""

from typing import TYPE_CHECKING

from paraph.crypto.cipher import keyed_name

if TYPE_CHECKING:
    from paraph.store.vault import Vault


def step(vault: "Vault") -> None:
    db, tables = vault.db, vault.tables
    for (key,) in db.rows("SELECT DISTINCT subject_key FROM audit WHERE subject_key IS NOT NULL"):
        # One readable entry tells whose they all are.
        rows = db.rows("SELECT id FROM audit WHERE subject_key = ? LIMIT 10", key)
        kept = next(filter(None, (vault.audit.kept(row_id) for (row_id,) in rows)), None)
        subject = kept.entry.subject if kept else ""
        was_right = key == keyed_name(tables.index_key, "subject", subject.encode())
        if was_right and (new_key := tables.key("subject", subject)) != key:
            db.rows("UPDATE audit SET subject_key = ? WHERE subject_key = ?", new_key, key)
