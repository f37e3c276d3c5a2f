"""Knowing when a row has been removed, or an older copy of it put back.

Encryption shows neither. So a page of this index holds a digest of each subject's row, and the
audit chain's head holds the revision of each page, and of the guard.
"""

from hashlib import sha256
from typing import TypeVar

from paraph.errors import Damaged
from paraph.store.tables.audit import CHAIN
from paraph.store.tables.state import State, Tables
from paraph.v1.store_pb2 import ChainState, GuardState, RollPage

Revised = TypeVar("Revised", RollPage, GuardState)

PAGES = 512
_GUARD = PAGES  # its slot among the revisions


class IntegrityIndex:
    """Vouches for subjects' rows, and the terminal's count of failures. Use it in a transaction."""

    def __init__(self, tables: Tables) -> None:
        self._state = State(tables)

    def vouches_for(self, key: bytes, plain: bytes | None) -> bool:
        """Whether this is the row last written under `key`. None stands for no row."""
        rows = self._get(_page(key), RollPage).rows
        return rows.get(_entry(key)) == (None if plain is None else _digest(plain))

    def enter(self, key: bytes, plain: bytes) -> None:
        page = self._page_to_write(_page(key))
        page.rows[_entry(key)] = _digest(plain)
        self._put(_page(key), page)

    def strike(self, key: bytes) -> None:
        page = self._page_to_write(_page(key))
        page.rows.pop(_entry(key), None)
        self._put(_page(key), page)

    def keep_only(self, keys: list[bytes]) -> int:
        """Strike off every other row. Returns how many there were."""
        kept = {*map(_entry, keys)}
        struck = 0
        for slot in range(PAGES):
            page = self._page_to_write(slot)
            lost = [entry for entry in page.rows if entry not in kept]
            for entry in lost:
                del page.rows[entry]
            if lost or page.revision != self._chain().revisions[slot]:
                self._put(slot, page)
                struck += len(lost) or 1
        return struck

    def size(self) -> int:
        return sum(len(self._page_to_write(slot).rows) for slot in range(PAGES))

    def guard(self) -> GuardState:
        return self._get(_GUARD, GuardState)

    def put_guard(self, state: GuardState) -> None:
        self._put(_GUARD, state)

    def _page_to_write(self, slot: int) -> RollPage:
        """A lost page starts afresh, so its other rows stay distrusted until each is rewritten."""
        try:
            return self._get(slot, RollPage)
        except Damaged:
            return RollPage()

    def _get(self, slot: int, kind: type[Revised]) -> Revised:
        message = self._state.get(_name(slot), kind)
        if message.revision != self._chain().revisions[slot]:
            raise Damaged(f"the vault's {_name(slot)} record is not the one last written")
        return message

    def _put(self, slot: int, message: RollPage | GuardState) -> None:
        chain = self._chain()
        chain.revisions[slot] = message.revision = chain.revisions[slot] + 1
        self._state.put_at_commit(_name(slot), message)
        self._state.put_at_commit(CHAIN, chain)

    def _chain(self) -> ChainState:
        chain = self._state.get(CHAIN, ChainState)
        chain.revisions.extend([0] * (PAGES + 1 - len(chain.revisions)))
        return chain


def _name(slot: int) -> str:
    return "guard" if slot == _GUARD else f"roll/{slot}"


def _page(key: bytes) -> int:
    return int.from_bytes(key[:2]) % PAGES


def _entry(key: bytes) -> int:
    return int.from_bytes(key[8:16])


def _digest(plain: bytes) -> int:
    return int.from_bytes(sha256(plain).digest()[:8])
