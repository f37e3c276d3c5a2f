"""The links of a hub that has several processes: a call through any reaches every terminal."""

import asyncio
import itertools
import logging
import time
from contextlib import suppress

from paraph.errors import ParaphError, StoreFault, Unreachable
from paraph.hub.context import HubContext
from paraph.hub.links import Links
from paraph.roles import Caller, Role
from paraph.rpc.admission import require_branch
from paraph.rpc.routes import SendBytes
from paraph.rpc.statuses import Refusal
from paraph.rpc.wire import Wire
from paraph.store.postgres.peers import HeldLink, PeerSession, held_links, peer_session
from paraph.sync.hub.link import MAX_WAITING_REPLIES
from paraph.sync.terminal.link import ending_for
from paraph.v1.hub_pb2 import Member
from paraph.v1.store_pb2 import PeerMessage
from paraph.v1.sync_pb2 import Call, Ending, Reply, TerminalFrame

_BEAT_S, _PUBLISH_S, _RETRY_S, _FRESH_S = 1, 0.1, 0.5, 0.05
_LOST = "the hub process that has the terminal's link was lost during the call"

_log = logging.getLogger(__name__)


class SharedLinks(Links):
    """This process's links, and through the database those of the others."""

    def __init__(self, hub: HubContext) -> None:
        super().__init__(hub)
        assert hub.vault.shared
        self._db = hub.vault.shared
        self._session: PeerSession | None = None
        self._dials = False  # one process dials all the terminals that listen
        self._held: dict[str, HeldLink] = {}
        self._held_at_s = -_FRESH_S
        self._call_ids = itertools.count(1)
        # By the other process, and the call's id.
        self._asked: dict[tuple[int, int], asyncio.Queue[Reply]] = {}
        self._serving: dict[tuple[int, int], asyncio.Task[None]] = {}

    def describe(self, member: Member) -> Member:
        super().describe(member)
        held = self._every_held().get(member.id)
        if held and held.heard and not (self._session and held.process == self._session.id):
            member.status.CopyFrom(held.heard.status)
            member.last_sync_unix_ms, member.connected = held.heard.last_sync_unix_ms, True
        return member

    async def link(self, wire: Wire[TerminalFrame], caller: Caller) -> None:
        if self._session:
            await self._session.claim(caller.id)
        try:
            await super().link(wire, caller)
        finally:
            if self._session and caller.id not in self._ends:
                with suppress(StoreFault):
                    await asyncio.shield(self._session.release(caller.id))

    async def relay(
        self, name: str, path: str, request: bytes, caller: Caller, send: SendBytes
    ) -> None:
        member, held = await asyncio.to_thread(self._find, name)
        session = self._session
        if not (session and held and held.process != session.id):
            await super().relay(name, path, request, caller, send)
            return
        require_branch(caller, member.branch)
        call = Call(id=next(self._call_ids), method=path, request=request)
        call.role, call.name = caller.role, caller.name
        replies = self._asked[held.process, call.id] = asyncio.Queue()
        try:
            await session.send(held.process, PeerMessage(call=call, terminal=name))
            while not (reply := await replies.get()).HasField("ending"):
                await send(reply.response)
        except BaseException:
            with suppress(StoreFault):
                await asyncio.shield(session.send(held.process, PeerMessage(cancel=call.id)))
            raise
        finally:
            self._asked.pop((held.process, call.id), None)
        if reply.ending.code:
            raise Refusal.numbered(reply.ending.code, reply.ending.reason, reply.ending.message)

    async def keep_in_touch(self, joined: asyncio.Event) -> None:
        """With the database and the other processes. An outage is waited out, without back-off."""
        problem = ""
        while True:
            try:
                async with peer_session(self._hub.vault, self._db) as self._session:
                    if problem:
                        _log.info("the database answers again")
                    problem = ""
                    joined.set()
                    await self._take_part(self._session)
            except StoreFault as error:
                if not problem:
                    _log.error("%s", problem := str(error))
            finally:
                self._session, self._dials = None, False
                self._forget_all_but(set())
            await asyncio.sleep(_RETRY_S)

    def _is_dialled(self, member: Member) -> bool:
        return self._dials and super()._is_dialled(member)

    def _linked_ids(self) -> set[str]:
        return {*super()._linked_ids(), *self._every_held()}

    def _every_held(self) -> dict[str, HeldLink]:
        """One query serves a whole listing."""
        if time.monotonic() - self._held_at_s > _FRESH_S:
            self._held, self._held_at_s = held_links(self._hub.vault, self._db), time.monotonic()
        return self._held

    def _find(self, name: str) -> tuple[Member, HeldLink | None]:
        member = (
            self._hub.roster.terminal_named(name) or self._hub.members.terminal_named(name).member
        )
        return member, held_links(self._hub.vault, self._db, member.id).get(member.id)

    async def _take_part(self, session: PeerSession) -> None:
        committed = asyncio.Event()
        work = self._listen(session, committed), self._catch_up(committed), self._beat(session)
        tasks = [*map(asyncio.create_task, (*work, self._publish(session)))]
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            done.pop().result()
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def _catch_up(self, committed: asyncio.Event) -> None:
        while True:
            committed.clear()
            await asyncio.to_thread(self._db.catch_up)
            await committed.wait()

    async def _beat(self, session: PeerSession) -> None:
        while True:
            known = {process for process, _ in (*self._asked, *self._serving)}
            processes, dials = await session.beat()
            # One that called during the beat may be too new to be listed.
            now_known = {process for process, _ in (*self._asked, *self._serving)}
            self._forget_all_but(processes | (now_known - known))
            if dials != self._dials:
                self._dials = dials
                self.follow_members()
            await asyncio.sleep(_BEAT_S)

    async def _publish(self, session: PeerSession) -> None:
        published: dict[str, Member] = {}
        while True:
            linked = {name: heard for name, heard in self._heard.items() if name in self._ends}
            if news := {n: heard for n, heard in linked.items() if heard is not published.get(n)}:
                await session.publish(news)
            published = linked
            await asyncio.sleep(_PUBLISH_S)

    async def _listen(self, session: PeerSession, committed: asyncio.Event) -> None:
        async for message in session.events():
            if message is None:
                committed.set()
            elif message.HasField("call"):
                key = message.sender, message.call.id
                self._serving[key] = asyncio.create_task(self._serve(session, message))
            elif task := self._serving.pop((message.sender, message.cancel), None):
                task.cancel()
            elif replies := self._asked.get((message.sender, message.reply.id)):
                replies.put_nowait(message.reply)
                if replies.qsize() > MAX_WAITING_REPLIES:
                    self._end_asked((message.sender, message.reply.id), "the caller fell behind")
                    await session.send(message.sender, PeerMessage(cancel=message.reply.id))

    async def _serve(self, session: PeerSession, message: PeerMessage) -> None:
        """The process that took the call has checked its caller's branch."""
        call, ending = message.call, Ending()

        async def send(response: bytes) -> None:
            reply = PeerMessage(reply=Reply(id=call.id, response=response))
            await asyncio.shield(session.send(message.sender, reply))

        try:
            caller = Caller(Role(call.role), call.name)
            await super().relay(message.terminal, call.method, call.request, caller, send)
        except Exception as error:
            ending = ending_for(error)
        finally:
            self._serving.pop((message.sender, call.id), None)
        with suppress(ParaphError):  # the other will find this process gone
            await session.send(message.sender, PeerMessage(reply=Reply(id=call.id, ending=ending)))

    def _forget_all_but(self, processes: set[int]) -> None:
        for key in [key for key in self._asked if key[0] not in processes]:
            self._end_asked(key, _LOST)
        for key in [key for key in self._serving if key[0] not in processes]:
            self._serving.pop(key).cancel()

    def _end_asked(self, key: tuple[int, int], why: str) -> None:
        self._asked.pop(key).put_nowait(Reply(ending=ending_for(Unreachable(why))))
