"""Bringing a vault, or a restored backup, from the format it has to the current one.

A format's new tables are in `format_N.sql`, and each change to stored rows is a step in a file of
its own. A step must not append to the audit chain: in a restored backup, that would fork it.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING

from paraph.store.migrations import audit_subjects, expired_evidence, subject_ids
from paraph.store.sqlite.database import FORMAT_VERSION

if TYPE_CHECKING:
    from paraph.store.vault import Vault

# By the format that they lead to, in order.
STEPS: dict[int, list[Callable[["Vault"], None]]] = {
    2: [subject_ids.step, audit_subjects.step, expired_evidence.step],
}


def migrate(vault: "Vault") -> None:
    """One transaction a format, so a vault is never between two."""
    for version in range(vault.db.format_version() + 1, FORMAT_VERSION + 1):
        with vault.transaction():
            vault.db.extend_to(version)
            for step in STEPS[version]:
                step(vault)
            vault.scrub_after_commit()
