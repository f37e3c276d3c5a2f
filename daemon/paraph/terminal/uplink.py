"""Keeping a link to the hub. Nothing on the signing path waits for it."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from paraph.audit_actions import Action
from paraph.crypto.certificates import expiry_unix_ms, holder_of
from paraph.errors import NotReady, ParaphError, Unreachable
from paraph.roles import Caller
from paraph.rpc.admission import TerminalRevoked
from paraph.rpc.routes import Routes
from paraph.rpc.statuses import Refusal, refusal_for
from paraph.rpc.wire import Wire
from paraph.store.sqlite.replaced import clear_replaced
from paraph.sync.dialling import delays_s, dialled, wait_for
from paraph.sync.membership import member_credentials, own_hub
from paraph.sync.terminal.link import TerminalLink
from paraph.sync.terminal.replica import Revoked
from paraph.terminal.admin.joining import join
from paraph.terminal.context import TerminalContext
from paraph.v1 import terminal_pb2 as api
from paraph.v1.evidence_pb2 import AuditEntry
from paraph.v1.sync_pb2 import HubFrame

_LINK = "/paraph.v1.UplinkService/Link"
_LEASE_CHECK_S = 3600

_log = logging.getLogger(__name__)


async def _nothing() -> None:
    pass


def _says_revoked(error: ParaphError) -> bool:
    """Only an answer over a link can be a `Refusal` with this reason, and a link is the hub's."""
    return isinstance(error, Refusal) and error.reason == TerminalRevoked.reason


class Uplink:
    def __init__(
        self, place: TerminalContext, routes: Routes, status: Callable[[], api.TerminalStatus]
    ) -> None:
        self._place, self.replica, self.routes, self.status = place, place.replica, routes, status
        self.wake = asyncio.Event()
        self.pad_is_free: Callable[[], Awaitable[None]] = _nothing
        self.on_membership: Callable[[], Awaitable[None]] = _nothing
        self._dialling = asyncio.Lock()
        self._link: asyncio.Task[None] | None = None
        self._dial_now = asyncio.Event()
        self._waiting: list[asyncio.Future[None]] = []  # callers of `sync`
        self._connected = self._announced = self._agreed = False
        self._problem = ""

    def link_status(self) -> api.LinkStatus | None:
        """It reads the store, so call it in a thread."""
        membership = self.replica.membership()
        if not membership.tls_certificate:
            return None
        status, holder = self.replica.backlog(), holder_of(membership.tls_certificate)
        status.name, status.branch, status.address = holder.name, holder.branch, membership.address
        status.connected, status.problem = self._connected, self._problem
        if self.replica.is_revoked():
            status.connected, status.problem = False, str(Revoked())
        status.certificate_expiry_unix_ms = expiry_unix_ms(membership.tls_certificate)
        return status

    async def stop(self) -> None:
        if link := self._link:
            link.cancel()
            await asyncio.wait([link])

    async def watch_lease(self) -> None:
        while True:
            lease_s = (await asyncio.to_thread(self.replica.membership)).policy.lease_s
            await asyncio.sleep(min(lease_s / 4 or 5, _LEASE_CHECK_S))
            if lease_s:
                await asyncio.to_thread(self.replica.watch_lease, linked=self._connected)

    async def keep_dialling(self) -> None:
        async with self._dialling:
            await self._dial_repeatedly()

    async def join_hub(self, request: api.JoinHubRequest, _: Caller) -> api.JoinHubResponse:
        try:
            await join(self._place, request.code)
        finally:  # the join may stand although the caller has gone
            self._dial_now.set()
        return api.JoinHubResponse(hub=await asyncio.to_thread(self.link_status))

    async def sync(self, request: api.SyncRequest, _: Caller) -> api.SyncResponse:
        if not await asyncio.to_thread(self._place.joined):
            raise NotReady("this terminal has no hub", "join one with `paraph join CODE`")
        agreed = asyncio.get_running_loop().create_future()
        self._waiting.append(agreed)
        # It gets its turn only if the daemon's own is absent, as when a command opens the vault.
        dialler = asyncio.create_task(self.keep_dialling())
        try:
            self._dial_now.set()
            self.wake.set()
            await asyncio.wait([agreed, dialler], return_when=asyncio.FIRST_COMPLETED)
            (agreed if agreed.done() else dialler).result()
            return api.SyncResponse(hub=await asyncio.to_thread(self.link_status))
        finally:
            self._waiting.remove(agreed)
            dialler.cancel()
            await asyncio.gather(dialler, return_exceptions=True)

    async def link(self, wire: Wire[HubFrame], _: Caller) -> None:
        """The hub has dialled."""
        try:
            await self._refuse_if_revoked()
            await self._run(wire)
        except ParaphError as error:
            if _says_revoked(error):
                await self._give_up_templates()
                raise Revoked from None  # so that the hub stops dialling
            if not self._link:
                self._note_problem(error)
            raise

    def round_begins(self) -> Callable[[bool], Awaitable[None]]:
        asked = list(self._waiting)

        async def ends(agreed: bool) -> None:
            if not self._connected:
                _log.info("linked to the hub")
            self._connected, self._problem = True, ""
            self._agreed |= agreed
            await self._refuse_if_revoked()
            await self.on_membership()
            for waiter in asked:
                if agreed and not waiter.done():
                    waiter.set_result(None)

        return ends

    async def _dial_repeatedly(self) -> None:
        delays = delays_s()
        while True:
            self._dial_now.clear()
            membership, asked = await asyncio.to_thread(self.replica.membership), [*self._waiting]
            hub_dials = membership.hub_dials and self._place.config.listen
            if self._link or not membership.tls_certificate or (hub_dials and not asked):
                await wait_for(self._dial_now, 5)
                continue
            self._agreed = False
            try:
                await self._refuse_if_revoked()
                if expiry_unix_ms(membership.tls_certificate) < self._place.vault.clock.unix_ms():
                    raise NotReady(
                        "by this terminal's clock its certificate has expired",
                        "check the clock, "
                        "or invite it again under the same name and run `paraph join`",
                    )
                credentials = member_credentials(membership)
                async with dialled(
                    membership.address, credentials, own_hub(membership), _LINK, HubFrame
                ) as wire:
                    await self._run(wire)
            except Exception as error:
                refusal = refusal_for(error)
                if _says_revoked(refusal):
                    await self._give_up_templates()
                if self._link:
                    continue  # the hub's own call has taken over
                self._note_problem(refusal)
                for waiter in asked:  # later callers deserve an attempt of their own
                    if not waiter.done():
                        waiter.set_exception(refusal)
            if self._agreed:
                delays = delays_s()
            if all(waiter.done() for waiter in self._waiting):
                self._dial_now.clear()
                await wait_for(self._dial_now, next(delays))

    async def _refuse_if_revoked(self) -> None:
        def standing() -> tuple[bool, bool]:
            listed = self._place.id in self.replica.membership().policy.revoked
            return listed, self.replica.is_revoked()

        listed, revoked = await asyncio.to_thread(standing)
        if listed and not revoked:
            await self._give_up_templates()
        if listed or revoked:
            raise Revoked

    async def _give_up_templates(self) -> None:
        def wipe() -> None:
            clear_replaced(self._place.vault)  # first, so that a crash leaves it to be done again
            self.replica.revoked()

        async def wipe_and_close() -> None:
            await asyncio.to_thread(wipe)
            await self.on_membership()

        await asyncio.shield(wipe_and_close())  # the hub hangs up once it has said so

    def _note_problem(self, error: ParaphError) -> None:
        if str(error) != self._problem:
            _log.warning("no link to the hub: %s", error)
        self._problem = str(error)

    async def _run(self, wire: Wire[HubFrame]) -> None:
        if self._link:
            self._link.cancel()
        link = self._link = asyncio.create_task(TerminalLink(wire, self).run())
        try:
            await asyncio.wait([link])
            if link.cancelled():
                raise Unreachable("a newer link has replaced this one")
            link.result()
        finally:
            link.cancel()
            if self._link is link:
                self._link, self._connected = None, False
                if self._waiting:
                    self._dial_now.set()

    async def welcomed(self) -> None:
        # Two copies of one terminal now differ, even if neither does anything else.
        if not self._announced:
            await asyncio.to_thread(self._place.vault.audit.append, AuditEntry(action=Action.LINK))
            self._announced = True
