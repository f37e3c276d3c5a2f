"""A terminal's TCP listener, which can open only once it has a hub's certificate."""

import asyncio

from paraph.rpc.roles import Caller
from paraph.rpc.server import Server
from paraph.service.supervisor import Supervisor
from paraph.sync.membership import member_credentials
from paraph.terminal.uplink import Uplink
from paraph.v1.store_pb2 import Membership
from paraph.v1.terminal_pb2 import JoinHubRequest, JoinHubResponse


class Listener:
    def __init__(
        self, address: str | None, server: Server, uplink: Uplink, supervisor: Supervisor
    ) -> None:
        self._address, self._server = address, server
        self._uplink, self._supervisor = uplink, supervisor
        self._membership = Membership()
        self._opening, self._is_open = asyncio.Lock(), False

    async def follow_membership(self) -> None:
        self._membership = await asyncio.to_thread(self._uplink.replica.membership)
        self._server.revoke(self._membership.policy.revoked)

    async def open(self) -> None:
        async with self._opening:
            await self.follow_membership()
            if self._address and self._membership.tls_certificate and not self._is_open:
                await self._server.listen(
                    self._address, lambda: member_credentials(self._membership)
                )
                self._is_open = True

    async def join_hub(self, request: JoinHubRequest, caller: Caller) -> JoinHubResponse:
        try:
            response = await self._uplink.join_hub(request, caller)
            await self.open()
        finally:  # the join may stand although the port is busy, or the caller has gone
            self._supervisor.start("listening", self.open)
        return response
