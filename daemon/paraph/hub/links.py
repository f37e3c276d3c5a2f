"""The hub's open links: answering terminals that dial, dialling those that listen."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TypeVar

from paraph.crypto.certificates import terminal_hosts
from paraph.errors import ParaphError, Unreachable
from paraph.hub.context import HubContext
from paraph.hub.workflows.offers import OfferHandler
from paraph.roles import Caller, Role
from paraph.rpc.admission import TerminalRevoked, require_branch
from paraph.rpc.routes import NoSuchMethod, SendBytes
from paraph.rpc.statuses import refusal_for
from paraph.rpc.wire import Wire
from paraph.service.supervisor import Supervisor
from paraph.sync.dialling import delays_s, dialled, wait_for
from paraph.sync.hub.link import HubLink
from paraph.sync.terminal.replica import Revoked
from paraph.v1.hub_pb2 import ErasureReport, Member
from paraph.v1.retention_pb2 import DestroyEvidenceResponse
from paraph.v1.sync_pb2 import Answer, Offer, TerminalFrame, Welcome

RELAYED = (
    "TerminalService",
    "VirtualPadService",
    "AuditService",
    "MaintenanceService",
    "ArchiveService",
)

_LINK = "/paraph.v1.DownlinkService/Link"
_CONFIRMATION_S = 60
_REPORT_WAIT_S = 3

Report = TypeVar("Report", ErasureReport, DestroyEvidenceResponse)

_log = logging.getLogger(__name__)


class Links:
    def __init__(self, office: HubContext) -> None:
        self._office, self._rounds = office, OfferHandler(office)
        self._ends: dict[str, HubLink] = {}
        self._linked: dict[str, Caller] = {}  # by name, once admitted
        self._told: set[str] = set()  # revoked terminals that have confirmed it
        self._trust_changed = asyncio.Event()
        self._heard: dict[str, Member] = {}  # newer than what is stored: a heartbeat writes nothing
        self._members_changed = asyncio.Event()
        self._nudged_at_change = 0

    def describe(self, member: Member) -> Member:
        if heard := self._heard.get(member.id):
            member.status.CopyFrom(heard.status)
            member.last_sync_unix_ms = heard.last_sync_unix_ms
        member.connected = member.id in self._ends and member.id in self._heard
        return member

    def is_connected(self, name: str) -> bool:
        return name in self._linked and self._linked[name].id in self._ends

    async def once_confirmed(self, make_report: Callable[[], Report]) -> Report:
        """Wait long enough for those that are connected to confirm."""
        give_up_at = time.monotonic() + _REPORT_WAIT_S
        while True:
            report = await asyncio.to_thread(make_report)
            if not any(map(self.is_connected, report.unconfirmed)) or time.monotonic() > give_up_at:
                return report
            await asyncio.sleep(0.05)

    def nudge(self, change: int | None = None) -> None:
        if change != self._nudged_at_change:
            self._nudged_at_change = change or self._nudged_at_change
            for end in self._ends.values():
                end.nudge()

    def follow_members(self) -> None:
        """Cut off those that are revoked, and look again for those that listen."""
        for member_id in self._ends.keys() & self._office.policy.revoked:
            self._ends[member_id].close(TerminalRevoked())
        self._members_changed.set()
        self._trust_changed.set()
        self._trust_changed = asyncio.Event()
        self.nudge()

    async def keep_dialling(self, supervisor: Supervisor) -> None:
        """Give each terminal that listens a dialler of its own."""
        while True:
            self._members_changed.clear()
            for stored in await asyncio.to_thread(self._office.members.terminals):
                member = stored.member
                if self._is_dialled(member):
                    dial = partial(self._dial_repeatedly, member.id)
                    supervisor.start(f"dialling {member.name} ({member.id})", dial)
            await self._members_changed.wait()

    def close(self) -> None:
        for end in self._ends.values():
            end.close(Unreachable("the hub is stopping"))

    async def link(self, wire: Wire[TerminalFrame], caller: Caller) -> None:
        earlier = self._ends.get(caller.id)
        if earlier:
            earlier.close(Unreachable("a newer link has replaced this one"))
        end = self._ends[caller.id] = HubLink(wire)

        async def welcome() -> Welcome:
            result = await asyncio.to_thread(self._rounds.welcome, caller)
            self._linked[caller.name] = caller
            return result

        async def answer(offer: Offer) -> Answer:
            rounds, overlapped = self._rounds, earlier is not None
            try:
                result = await asyncio.to_thread(
                    rounds.answer, caller, offer, overlapped=overlapped
                )
            except ParaphError as error:
                _log.warning("an offer from %s was refused: %s", caller.name, error)
                raise
            now_ms = self._office.vault.clock.unix_ms()
            self._heard[caller.id] = Member(status=offer.status, last_sync_unix_ms=now_ms)
            return result

        try:
            await end.run(welcome, answer)
        finally:
            if self._ends.get(caller.id) is end:
                del self._ends[caller.id]

    async def relay(
        self, name: str, path: str, request: bytes, caller: Caller, send: SendBytes
    ) -> None:
        if not path.startswith(tuple(f"/paraph.v1.{service}/" for service in RELAYED)):
            raise NoSuchMethod("terminals do not offer that RPC")
        if not self.is_connected(name):
            stored = await asyncio.to_thread(self._office.members.terminal_named, name)
            require_branch(caller, stored.member.branch)
            raise Unreachable("that terminal is not connected", "see `paraph hub status`")
        require_branch(caller, self._linked[name].branch)
        end = self._ends[self._linked[name].id]
        await end.call(path, request, caller, send)

    def save_heard(self) -> None:
        with self._office.vault.transaction():
            for member_id in list(self._heard):
                if stored := self._office.members.get(member_id):
                    self.describe(stored.member).connected = False
                    self._office.members.put(stored)

    def _is_dialled(self, member: Member) -> bool:
        """One that only listens has no other way to learn that it is revoked."""
        expired = member.certificate_expiry_unix_ms < self._office.vault.clock.unix_ms()
        return bool(member.address) and not (
            member.revoked and (expired or member.id in self._told)
        )

    async def _dial_repeatedly(self, member_id: str) -> None:
        delays, problem = delays_s(), ""
        while stored := await asyncio.to_thread(self._office.members.get, member_id):
            member, heard = stored.member, self._heard.get(member_id)
            trust_changed = self._trust_changed
            if not self._is_dialled(member):
                return
            try:
                if member_id not in self._ends:
                    await self._dial(member)
            except Exception as error:
                refusal = refusal_for(error)
                if member.revoked and refusal.reason == Revoked.reason:
                    self._told.add(member_id)
                elif (reason := str(refusal)) != problem:
                    _log.warning("no link to %s: %s", member.name, problem := reason)
            if self._heard.get(member_id) is not heard:
                delays = delays_s()
            await wait_for(trust_changed if member.waiting else asyncio.Event(), next(delays))

    async def _dial(self, member: Member) -> None:
        caller = Caller(Role.TERMINAL, member.name, member.id, member.branch)
        host, credentials = terminal_hosts(member.id, member.name)[0], self._office.credentials()
        async with dialled(member.address, credentials, host, _LINK, TerminalFrame) as wire:
            with suppress(ParaphError):  # the terminal has been told, and the alert raised
                await self.link(wire, caller)
            if member.revoked:
                with suppress(TimeoutError):
                    async with asyncio.timeout(_CONFIRMATION_S):
                        async for _ in wire:  # until its status, which is raised
                            pass
