"""Opening a link from either end, and trying again without stampeding."""

import asyncio
import logging
import random
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress

import grpc

from paraph.errors import ParaphError, Unreachable
from paraph.rpc.statuses import error_from, refusal_for
from paraph.rpc.tls import Credentials, open_channel
from paraph.rpc.wire import M, Wire

FIRST_DELAY_S, LONGEST_DELAY_S = 0.5, 60

_log = logging.getLogger(__name__)


@asynccontextmanager
async def dialled(
    address: str, credentials: Credentials, peer_name: str, path: str, incoming: type[M]
) -> AsyncIterator[Wire[M]]:
    async with open_channel(address, credentials, peer_name) as channel:
        call: grpc.aio.StreamStreamCall[bytes, bytes] = channel.stream_stream(path)()
        try:
            await call.wait_for_connection()  # or an attempt would count as an open link
            yield Wire(call, incoming)
        except grpc.aio.AioRpcError as error:
            raise error_from(error, f"{address} cannot be reached") from None
        except asyncio.InvalidStateError:  # a write to a call that has ended
            raise Unreachable(f"{address} ended the link") from None
        finally:
            # Closing the channel at once would lose a farewell that is still on its way.
            with suppress(Exception):
                async with asyncio.timeout(2):
                    await call.done_writing()
                    await call.code()


async def wait_for(event: asyncio.Event, timeout_s: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(timeout_s):
            await event.wait()


class Redialler:
    """Keeps one link up. It logs each new problem once, and waits longer after each attempt."""

    def __init__(self, peer: str) -> None:
        self._peer, self._delay_s = peer, FIRST_DELAY_S
        self.problem = ""
        self.dial_now = asyncio.Event()

    async def run(self, attempt: Callable[[], Awaitable[bool]]) -> None:
        """`attempt` lasts as long as its link. It returns False when no link is wanted any more."""
        while True:
            self.dial_now.clear()
            try:
                if not await attempt():
                    return
            except Exception as error:
                self.note(refusal_for(error))
            # Jittered, so that a fleet does not come back all at once.
            delay_s = self._delay_s * random.uniform(0.5, 1.5)
            self._delay_s = min(self._delay_s * 1.6, LONGEST_DELAY_S)
            await wait_for(self.dial_now, delay_s)

    def note(self, problem: ParaphError) -> None:
        if str(problem) != self.problem:
            _log.warning("no link to %s: %s", self._peer, problem)
        self.problem = str(problem)

    def worked(self) -> None:
        self._delay_s, self.problem = FIRST_DELAY_S, ""
