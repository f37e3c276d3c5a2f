"""A stand-in channel for commands that also work while no daemon is running."""

import asyncio
import os
from collections.abc import Callable
from typing import Any

from paraph.errors import Unreachable
from paraph.roles import Role, local_caller
from paraph.rpc.routes import Routes


class NeedsDaemon(Unreachable):
    cause, remedy = "this needs the daemon", "start it with `paraph serve`"


class DirectChannel:
    """Whoever can read the vault and its key is a manager in all but name."""

    def __init__(self, routes: Routes, runner: asyncio.Runner) -> None:
        self._routes, self._runner = routes, runner

    def unary_unary(
        self, path: str, request_serializer: Any, response_deserializer: Any, **_: Any
    ) -> Callable[..., Any]:
        def call(request: Any, **_: Any) -> Any:
            return response_deserializer(
                self._runner.run(self._ask(path, request_serializer(request)))
            )

        return call

    def unary_stream(self, path: str, **_: Any) -> Callable[..., Any]:
        def call(*_: Any, **__: Any) -> Any:
            raise NeedsDaemon

        return call

    async def _ask(self, path: str, request: bytes) -> bytes:
        responses = []

        async def keep(response: bytes) -> None:
            responses.append(response)

        await self._routes.invoke(path, request, local_caller(Role.MANAGER, os.getuid()), keep)
        return responses[0]
