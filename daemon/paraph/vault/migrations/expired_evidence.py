"""Format 2: note how far evidence had expired unaudited, so that it is not called missing."""

from typing import TYPE_CHECKING

from paraph.v1.retention_pb2 import Mark
from paraph.v1.store_pb2 import StoredMember
from paraph.vault.deletions import EXPIRED_IN_FORMAT_1

if TYPE_CHECKING:
    from paraph.vault.vault import Vault


def step(vault: "Vault") -> None:
    for stored in vault.state.under("member/", StoredMember).values():
        if through := stored.expired_sequence:
            vault.state.put(EXPIRED_IN_FORMAT_1 + stored.member.id, Mark(through=through))
