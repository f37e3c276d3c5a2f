"""Passing the page's calls to the daemon's teller socket, as protobuf's JSON."""

import json
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any, Self

import grpc
from aiohttp import web
from google.protobuf import json_format
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

from paraph.errors import NotAllowed, ParaphError, Unreachable
from paraph.outcomes import Level
from paraph.roles import Role
from paraph.rpc.sockets import MESSAGE_LIMITS, socket_address, socket_path
from paraph.rpc.statuses import Refusal, error_from
from paraph.v1 import terminal_pb2 as api
from paraph.v1.terminal_pb2_grpc import TerminalServiceStub

_OFFERED = {
    "TerminalService": "GetStatus GetTemplate ListAttempts GetReceipt Sync Enroll Verify",
    "VirtualPadService": "GetScreen MovePen",
}
METHODS = {
    name: api.DESCRIPTOR.services_by_name[service].methods_by_name[name]
    for service, names in _OFFERED.items()
    for name in names.split()
}

_OPTIONS = [
    *MESSAGE_LIMITS,
    ("grpc.initial_reconnect_backoff_ms", 200),
    ("grpc.max_reconnect_backoff_ms", 1000),  # so as to be back as soon as the daemon is
]
_ANSWER_S = 10
_ABSENT = "the daemon does not answer; start it with `paraph serve`"


class Relay:
    """Passes the page's calls to the daemon, and streams back its replies."""

    def __init__(self, channel: grpc.aio.Channel, level: str) -> None:
        self._channel = channel
        self._level = Level(level).wire

    @classmethod
    @asynccontextmanager
    async def to(cls, folder: Path, level: str) -> AsyncIterator[Self]:
        """Never by the manager's socket, even for a manager: the page gets no such authority."""
        path = socket_path(folder, Role.TELLER)
        if path.exists() and not os.access(path, os.W_OK):
            raise NotAllowed(f"you may not open {path}", "join the tellers' group")
        address = socket_address(folder, Role.TELLER)
        async with grpc.aio.insecure_channel(address, _OPTIONS) as channel:
            try:
                terminal = TerminalServiceStub(channel)
                await terminal.GetStatus(api.GetStatusRequest(), timeout=_ANSWER_S)
            except grpc.aio.AioRpcError as error:
                raise _meaning(error) from None
            yield cls(channel, level)

    async def handle(self, request: web.Request) -> web.StreamResponse:
        """The answer has a line for each message, and a last with `error` if the call failed."""
        method = METHODS.get(request.match_info["method"])
        if method is None:
            raise web.HTTPNotFound
        try:
            message = json_format.Parse(await request.read(), GetMessageClass(method.input_type)())
        except (json_format.ParseError, UnicodeError) as error:
            raise web.HTTPBadRequest(text=str(error)) from None
        if isinstance(message, api.VerifyRequest):
            message.level = self._level
        response = web.StreamResponse(headers={"Content-Type": "application/x-ndjson"})
        with suppress(ConnectionError):  # the page has gone
            await response.prepare(request)
            await self._call(method, message, response)
        return response

    async def _call(self, method: Any, message: Message, response: web.StreamResponse) -> None:
        # On the wire, a single reply is a stream of one.
        call = self._channel.unary_stream(
            f"/{method.containing_service.full_name}/{method.name}",
            type(message).SerializeToString,
            GetMessageClass(method.output_type).FromString,
        )(message)
        try:
            async for reply in call:
                fields = json_format.MessageToDict(reply, always_print_fields_with_no_presence=True)
                await response.write(_line(fields))
        except grpc.aio.AioRpcError as error:
            failure = _meaning(error)
            reason = failure.reason if isinstance(failure, Refusal) else "unreachable"
            await response.write(_line({"error": {"reason": reason, "message": str(failure)}}))
        finally:
            call.cancel()


def _meaning(error: grpc.aio.AioRpcError) -> ParaphError:
    failure = error_from(error, _ABSENT)
    return Unreachable(_ABSENT) if isinstance(failure, Unreachable) else failure


def _line(fields: dict[str, Any]) -> bytes:
    return json.dumps(fields).encode() + b"\n"
