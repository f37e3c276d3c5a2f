"""Calling the daemon, always by the teller's socket."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, NamedTuple

import grpc
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

from paraph.errors import NotAllowed, ParaphError, Unreachable
from paraph.roles import Role
from paraph.rpc.sockets import MESSAGE_LIMITS, socket_address, socket_path
from paraph.rpc.statuses import OPERATOR_HEADER, error_from
from paraph.v1 import terminal_pb2 as api
from paraph.v1.terminal_pb2_grpc import TerminalServiceStub

_OPTIONS = [
    *MESSAGE_LIMITS,
    ("grpc.initial_reconnect_backoff_ms", 200),
    ("grpc.max_reconnect_backoff_ms", 1000),  # so as to be back as soon as the daemon is
]
_ANSWER_S = 10
_ABSENT = "the daemon does not answer", "start it with `paraph serve`"


class DaemonLink(NamedTuple):
    """Two channels to one socket. Work on a PDF blocks, so it has a thread and the second."""

    channel: grpc.aio.Channel
    blocking: grpc.Channel
    headers: tuple[tuple[str, bytes], ...] = ()

    def acting_for(self, operator: str) -> "DaemonLink":
        """The daemon then shows them only their own attempts, and audits them by name."""
        headers = ((OPERATOR_HEADER, operator.encode()),)
        blocking = grpc.intercept_channel(self.blocking, _WithHeaders(headers))
        return DaemonLink(self.channel, blocking, headers)

    async def status(self) -> api.TerminalStatus:
        terminal: Any = TerminalServiceStub(self.channel)
        try:
            response = await terminal.GetStatus(api.GetStatusRequest(), timeout=_ANSWER_S)
        except grpc.RpcError as error:
            raise meaning(error) from None
        status: api.TerminalStatus = response.status
        return status

    async def call(self, method: Any, request: Message) -> AsyncIterator[Message]:
        """`method` is a descriptor. On the wire, a single reply is a stream of one."""
        call = self.channel.unary_stream(
            f"/{method.containing_service.full_name}/{method.name}",
            type(request).SerializeToString,
            GetMessageClass(method.output_type).FromString,
        )(request, metadata=self.headers)
        try:
            async for reply in call:
                yield reply
        finally:
            call.cancel()  # a page that has gone must free the pad


class _WithHeaders(grpc.UnaryUnaryClientInterceptor):
    def __init__(self, headers: tuple[tuple[str, bytes], ...]) -> None:
        self._headers = headers

    def intercept_unary_unary(
        self, continuation: Any, client_call_details: Any, request: Any
    ) -> Any:
        return continuation(client_call_details._replace(metadata=self._headers), request)


@asynccontextmanager
async def linked(folder: Path) -> AsyncIterator[DaemonLink]:
    """Never by the manager's socket, even for a manager: a page gets no such authority."""
    path, address = socket_path(folder, Role.TELLER), socket_address(folder, Role.TELLER)
    if path.exists() and not os.access(path, os.W_OK):
        raise NotAllowed(f"you may not open {path}", "join the tellers' group")
    async with grpc.aio.insecure_channel(address, _OPTIONS) as channel:
        with grpc.insecure_channel(address, _OPTIONS) as blocking:
            yield DaemonLink(channel, blocking)


def meaning(error: grpc.RpcError) -> ParaphError:
    failure = error_from(error, "")
    return Unreachable(*_ABSENT) if isinstance(failure, Unreachable) else failure
