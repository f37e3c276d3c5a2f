"""How a hub's processes find and reach each other: through the database, and no other way."""

import base64
import secrets
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from itertools import count
from typing import Any, NamedTuple

import psycopg

from paraph.crypto.cipher import Cipher
from paraph.errors import Damaged
from paraph.store.postgres.connection import (
    COMMITS_CHANNEL,
    DIALLING_LOCK,
    HOLDERS,
    PROCESS_LOCK,
    SILENCE_S,
    translated,
)
from paraph.store.postgres.database import PostgresDatabase
from paraph.store.vault import Vault
from paraph.v1.hub_pb2 import Member
from paraph.v1.store_pb2 import PeerMessage

_PIECE = 7900  # a notification holds under 8,000 bytes
_PROCESSES = f"SELECT objid::bigint {HOLDERS} {PROCESS_LOCK}"

AsyncConnection = psycopg.AsyncConnection[Any]


class HeldLink(NamedTuple):
    """A terminal's link to a running process."""

    process: int
    heard: Member | None  # its status, once it has offered


def held_links(vault: Vault, db: PostgresDatabase, terminal: str = "") -> dict[str, HeldLink]:
    """By terminal id: that one's, or every one."""
    sql = f"SELECT terminal, process, data FROM links WHERE process IN ({_PROCESSES})"
    links = {}
    for member_id, process, data in db.rows(f"{sql} AND ? IN ('', terminal)", terminal):
        heard = None
        with suppress(Damaged):  # none yet, or under a key that has just been retired
            heard = vault.tables.cipher.unpack(Member, data, "links", member_id.encode())
        links[member_id] = HeldLink(process, heard)
    return links


def count_processes(db: PostgresDatabase) -> int:
    return len(db.rows(_PROCESSES))


class PeerSession:
    """One process among the others, for as long as its connections last. Then its id is spent."""

    def __init__(
        self, vault: Vault, db: PostgresDatabase, talk: AsyncConnection, listen: AsyncConnection
    ) -> None:
        self.id = secrets.randbits(31)
        self._vault, self._db, self._talk, self._listen = vault, db, talk, listen
        self._cipher = Cipher({1: vault.tables.key("peers", "1") + vault.tables.key("peers", "2")})
        self._numbers, self._last_numbers = count(1), dict[int, int]()

    async def register(self) -> None:
        await self._listen.execute(
            f"SET idle_session_timeout = 0; LISTEN {COMMITS_CHANNEL}; LISTEN {_channel(self.id)}"
        )
        await self._talk.execute(
            f"SET idle_session_timeout = '{SILENCE_S}s'; SET synchronous_commit = off; "
            f"SELECT pg_advisory_lock({PROCESS_LOCK}, {self.id})"
        )

    async def beat(self) -> tuple[set[int], bool]:
        """Every second. Returns the processes that run, and whether this is the one that dials."""
        cursor = await self._talk.execute(
            "UPDATE vault SET running_ms = greatest(running_ms, $1) "
            f"RETURNING ARRAY({_PROCESSES}), "
            f"CASE WHEN EXISTS (SELECT 1 {HOLDERS} {DIALLING_LOCK} AND pid = pg_backend_pid()) "
            f"THEN TRUE ELSE pg_try_advisory_lock({DIALLING_LOCK}, 0) END",
            (self._db.clock.running_ms(),),
        )
        [(processes, dials)] = await cursor.fetchall()
        return set(processes), dials

    async def claim(self, terminal: str) -> None:
        with translated():
            await self._talk.execute(
                "INSERT INTO links VALUES ($1, $2, NULL) "
                "ON CONFLICT (terminal) DO UPDATE SET process = excluded.process, data = NULL",
                (terminal, self.id),
            )

    async def publish(self, heard: Mapping[str, Member]) -> None:
        """Only a link that works is heard from, so this takes it over from any other process."""
        cipher = self._vault.tables.cipher
        data = [cipher.pack(member, "links", name.encode()) for name, member in heard.items()]
        await self._talk.execute(
            "INSERT INTO links SELECT terminal, $3, data "
            "FROM unnest($1::text[], $2::bytea[]) AS heard (terminal, data) ORDER BY 1 "
            "ON CONFLICT (terminal) DO UPDATE SET process = excluded.process, data = excluded.data",
            (list(heard), data, self.id),
        )

    async def release(self, terminal: str) -> None:
        with translated():
            sql = "DELETE FROM links WHERE terminal = $1 AND process = $2"
            await self._talk.execute(sql, (terminal, self.id))

    async def send(self, process: int, message: PeerMessage) -> None:
        """In one statement, so that its pieces arrive together and in order."""
        message.sender, message.number = self.id, next(self._numbers)
        text = base64.b64encode(self._cipher.pack(message, "peers", process.to_bytes(4))).decode()
        starts = range(0, len(text), _PIECE)
        pieces = [f"{len(starts) - 1 - n} {text[at : at + _PIECE]}" for n, at in enumerate(starts)]
        with translated():
            sql = "SELECT count(pg_notify($1, piece)) FROM unnest($2::text[]) AS piece"
            await self._talk.execute(sql, (_channel(process), pieces))

    async def events(self) -> AsyncIterator[PeerMessage | None]:
        """None stands for a commit. What is forged, or sent again, is dropped."""
        pieces: list[str] = []
        async for notice in self._listen.notifies():
            if notice.channel == COMMITS_CHANNEL:
                yield None
                continue
            left, _, piece = notice.payload.partition(" ")
            pieces.append(piece)
            if left == "0":
                text, pieces = "".join(pieces), []
                try:
                    packed, to = base64.b64decode(text), self.id.to_bytes(4)
                    message = self._cipher.unpack(PeerMessage, packed, "peers", to)
                except (Damaged, ValueError):
                    continue
                if message.number > self._last_numbers.get(message.sender, 0):
                    self._last_numbers[message.sender] = message.number
                    yield message


@asynccontextmanager
async def peer_session(vault: Vault, db: PostgresDatabase) -> AsyncIterator[PeerSession]:
    async with AsyncExitStack() as cleanup:
        cleanup.enter_context(translated())
        connections = []
        for _ in range(2):
            connection = await AsyncConnection.connect(
                db.conninfo, autocommit=True, cursor_factory=psycopg.AsyncRawCursor
            )
            cleanup.push_async_callback(connection.close)
            connections.append(connection)
        session = PeerSession(vault, db, *connections)
        await session.register()
        yield session


def _channel(process: int) -> str:
    return f"paraph_{process:d}"
