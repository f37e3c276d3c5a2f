"""From a method's path to the code that serves it, for gRPC and for calls carried over a link.

A handler is named after its RPC, in snake case, and takes:
    unary             (request, caller), and if it is not `async` it runs in a thread
    server streaming  (request, caller, send)
    two-way           (wire, caller)
"""

import asyncio
import inspect
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

from paraph.errors import NotAllowed, NotFound
from paraph.roles import Caller
from paraph.rpc.permissions import RULES
from paraph.rpc.statuses import kebab
from paraph.rpc.wire import parse

Send = Callable[[Message], Awaitable[None]]
SendBytes = Callable[[bytes], Awaitable[None]]


class NoSuchMethod(NotFound, reason="no-such-method", status="UNIMPLEMENTED"):
    """This server does not offer the RPC."""


class Route(NamedTuple):
    request_type: type[Message]
    two_way: bool
    streams: bool
    handler: Any  # None where a hub only passes the call on


class Routes:
    def __init__(self) -> None:
        self.by_path: dict[str, Route] = {}
        self.services: set[str] = set()

    def mount(self, service: Any, *servants: object) -> None:
        """`service` is a descriptor. Each RPC goes to the first servant that has its handler."""
        self.services.add(service.full_name)
        for method in service.methods:
            path = f"/{service.full_name}/{method.name}"
            if path in RULES:
                name = kebab(method.name).replace("-", "_")
                handler = next((getattr(s, name) for s in servants if hasattr(s, name)), None)
                self.by_path[path] = Route(
                    GetMessageClass(method.input_type),
                    method.client_streaming,
                    method.server_streaming,
                    handler,
                )

    def authorise(self, path: str, caller: Caller) -> Route:
        if path not in self.by_path:
            raise NoSuchMethod("this server does not offer that RPC")
        if caller.role not in RULES[path]:
            needed = " or ".join(sorted(RULES[path]))
            raise NotAllowed(
                f"{path.rpartition('/')[2]} needs the role {needed}, not {caller.role}"
            )
        return self.by_path[path]

    async def invoke(self, path: str, data: bytes, caller: Caller, send: SendBytes) -> None:
        """Serve one call that has a single request."""
        route = self.authorise(path, caller)
        if route.two_way or route.handler is None:
            raise NoSuchMethod("name a terminal, with --terminal or the paraph-terminal header")
        request = parse(route.request_type, data)

        async def reply(response: Message) -> None:
            await send(response.SerializeToString())

        if route.streams:
            await route.handler(request, caller, reply)
        elif inspect.iscoroutinefunction(route.handler):
            await reply(await route.handler(request, caller))
        else:
            await reply(await asyncio.to_thread(route.handler, request, caller))
