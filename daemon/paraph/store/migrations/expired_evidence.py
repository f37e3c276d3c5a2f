"""Format 2: note how far evidence had expired unaudited, so that it is not called missing."""

from typing import TYPE_CHECKING

from paraph.store.deletions import EXPIRED_IN_FORMAT_1
from paraph.v1.retention_pb2 import Mark
from paraph.v1.store_pb2 import StoredMember

if TYPE_CHECKING:
    from paraph.store.vault import Vault


def step(vault: "Vault") -> None:
    for stored in vault.state.under("member/", StoredMember).values():
        if through := stored.expired_sequence:
            vault.state.put(EXPIRED_IN_FORMAT_1 + stored.member.id, Mark(through=through))
