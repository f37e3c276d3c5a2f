"""Bringing a vault, or a restored backup, from the format it has to the current one.

A format's new tables are in `format_N.sql`, and each change to stored rows is a step in
`format_N.py`. A step must not append to the audit chain: in a restored backup, that would fork it.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING

from paraph.store.database import FORMAT_VERSION
from paraph.store.migrations import format_2

if TYPE_CHECKING:
    from paraph.store.vault import Vault

# By the format that they lead to, in order.
STEPS: dict[int, list[Callable[["Vault"], None]]] = {
    2: [format_2.join_twin_ids, format_2.refile_entries, format_2.note_expired_evidence],
}


def migrate(vault: "Vault") -> None:
    """One transaction a format, so a vault is never between two."""
    for version in range(vault.db.format_version() + 1, FORMAT_VERSION + 1):
        with vault.transaction():
            vault.db.extend_to(version)
            for step in STEPS[version]:
                step(vault)
            vault.scrub_after_commit()
