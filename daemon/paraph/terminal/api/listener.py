"""A terminal's TCP listener, which can open only once it has a hub's certificate."""

import asyncio

from paraph.roles import Caller
from paraph.rpc.server import Server
from paraph.service.supervisor import Supervisor
from paraph.sync.membership import member_credentials
from paraph.terminal.api.admission import Admission
from paraph.terminal.uplink import Uplink
from paraph.v1.terminal_pb2 import JoinHubRequest, JoinHubResponse


class Listener:
    def __init__(
        self,
        address: str | None,
        server: Server,
        admission: Admission,
        uplink: Uplink,
        supervisor: Supervisor,
    ) -> None:
        self._address, self._server = address, server
        self._uplink, self._supervisor = uplink, supervisor
        self._admission = admission
        self._following = asyncio.Lock()
        self._opening, self._is_open = asyncio.Lock(), False

    async def follow_membership(self) -> None:
        replica = self._uplink.replica
        async with self._following:  # or an older reading could be applied last
            membership, revoked = await asyncio.to_thread(
                lambda: (replica.membership(), replica.is_revoked())
            )
            self._admission.follow(membership, revoked=revoked)
        self._server.check_open_calls()

    async def open(self) -> None:
        async with self._opening:
            await self.follow_membership()
            if self._address and self._admission.membership.tls_certificate and not self._is_open:
                await self._server.listen(
                    self._address, lambda: member_credentials(self._admission.membership)
                )
                self._is_open = True

    async def join_hub(self, request: JoinHubRequest, caller: Caller) -> JoinHubResponse:
        try:
            response = await self._uplink.join_hub(request, caller)
            await self.open()
        finally:  # the join may stand although the port is busy, or the caller has gone
            self._supervisor.start("listening", self.open)
        return response
