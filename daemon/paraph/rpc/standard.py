"""Health and reflection, behind the same role check as everything else."""

import asyncio
from typing import Any

from grpc_health.v1 import health_pb2
from grpc_reflection.v1alpha import reflection, reflection_pb2

from paraph.errors import NotFound
from paraph.roles import Caller
from paraph.rpc.routes import Routes, Send
from paraph.rpc.wire import Wire

Health = health_pb2.HealthCheckResponse


class StandardServices:
    """A daemon that answers is healthy: being offline or without a pad shows in its status."""

    def __init__(self, routes: Routes) -> None:
        routes.mount(
            health_pb2.DESCRIPTOR.services_by_name["Health"], Check=self.check, Watch=self.watch
        )
        routes.mount(
            reflection_pb2.DESCRIPTOR.services_by_name["ServerReflection"],
            ServerReflectionInfo=self.server_reflection_info,
        )
        self._services = routes.services

    async def check(self, request: health_pb2.HealthCheckRequest, caller: Caller) -> Health:
        if request.service not in ("", *self._services):
            raise NotFound("there is no such service here")
        return Health(status=Health.SERVING)

    async def watch(self, request: health_pb2.HealthCheckRequest, _: Caller, send: Send) -> None:
        known = request.service in ("", *self._services)
        await send(Health(status=Health.SERVING if known else Health.SERVICE_UNKNOWN))
        await asyncio.Future()

    async def server_reflection_info(self, wire: Wire[Any], caller: Caller) -> None:
        servicer: Any = reflection.aio.ReflectionServicer(list(self._services))
        async for response in servicer.ServerReflectionInfo(wire, None):
            await wire.send(response)
