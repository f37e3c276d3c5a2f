"""`paraph web`: the relay, for the bank's own pages and the holders of its tokens."""

import asyncio
import ipaddress
import logging
import os
import re
import socket
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from paraph.errors import InputError
from paraph.rpc.statuses import REASON
from paraph.service.logs import start_logging
from paraph.service.systemd import notify
from paraph.settings import check_address
from paraph.store.clock import Clock
from paraph.v1 import web_pb2
from paraph.v1.terminal_pb2 import TerminalStatus
from paraph.web import pdfs
from paraph.web.bank_clock import BankClock
from paraph.web.daemon_link import DaemonLink, linked
from paraph.web.http_server import HttpServer, TlsFiles, listen
from paraph.web.relay import Relay
from paraph.web.tokens import TokenChecker

CALLS_A_SECOND, BURST = 50, 200  # from one address

_ADDRESSES_KEPT = 1024
_STATUS_LASTS_S = 60
_CLOCK_FILE = "web-clock"
_CHALLENGE = web_pb2.DESCRIPTOR.services_by_name["ChallengeService"].methods[0]
_REQUEST_HEADERS = (
    *("Authorization", "Connect-Protocol-Version", "Connect-Timeout-Ms"),
    *("Grpc-Timeout", "X-Grpc-Web", "X-User-Agent"),
)
_REPLY_HEADERS = REASON, f"Trailer-{REASON}", "Grpc-Status", "Grpc-Message"

_log = logging.getLogger(__name__)


class BridgeSettings(NamedTuple):
    """docs/web.md explains each."""

    address: str
    origins: Sequence[str]
    token_keys: Sequence[Path]
    tls: TlsFiles | None
    state: Path


def serve(folder: Path, settings: BridgeSettings) -> None:
    for origin in settings.origins:
        _check_origin(origin)
    host, _, port = check_address(settings.address, "--listen").rpartition(":")
    if not (settings.tls or _is_loopback(host)):
        raise InputError("off loopback it serves only TLS", "give --certificate and --key")
    if not os.access(settings.state, os.W_OK):
        raise InputError(f"{settings.state} cannot be written", "name another folder with --state")
    tokens = TokenChecker(settings.token_keys, BankClock(settings.state / _CLOCK_FILE, Clock()))
    with listen(host.strip("[]"), int(port), "choose another --listen") as listener:
        start_logging()
        pdfs.load_now()
        asyncio.run(_serve(folder, settings, tokens, listener))


async def _serve(
    folder: Path, settings: BridgeSettings, tokens: TokenChecker, listener: socket.socket
) -> None:
    async def challenge(_: object) -> web_pb2.GetChallengeResponse:
        return web_pb2.GetChallengeResponse(nonce=tokens.clock.challenge())

    async with linked(folder) as daemon:
        relay = Relay(daemon, _Admission(daemon, tokens).admit)
        relay.offer_to_all(_CHALLENGE, challenge)
        app = CORSMiddleware(
            _Limits(relay, settings.origins),
            allow_origins=settings.origins,
            allow_methods=["POST"],
            allow_headers=_REQUEST_HEADERS,
            allow_private_network=True,
            expose_headers=_REPLY_HEADERS,
            max_age=7200,
        )
        server = HttpServer(app, settings.tls)
        _log.info("serving %s://%s", "https" if settings.tls else "http", settings.address)
        notify("READY=1")
        await server.serve([listener])


class _Admission:
    def __init__(self, daemon: DaemonLink, tokens: TokenChecker) -> None:
        self._daemon, self._tokens = daemon, tokens
        self._status, self._stale_at_s = TerminalStatus(), 0.0

    async def admit(self, authorization: str) -> str:
        claims = self._tokens.check(authorization)
        # It learns its name and branch when it joins a hub.
        if time.monotonic() >= self._stale_at_s or (claims.branch and not self._status.hub.branch):
            self._status = await self._daemon.status()
            self._stale_at_s = time.monotonic() + _STATUS_LASTS_S
        claims.require_for(self._status)
        return claims.sub


class _Limits:
    """CORS only keeps an answer from a page. This keeps the page's call from being made."""

    def __init__(self, app: ASGIApp, origins: Sequence[str]) -> None:
        self._app, self._origins = app, origins
        self._clear_at_s: dict[str, float] = {}  # when each address will have its whole burst again

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if not self._within_rate(scope["client"][0]):
            app = PlainTextResponse("Too many requests.", 429, {"Retry-After": "1"})
        elif Headers(scope=scope).get("origin") not in (None, *self._origins):
            app = PlainTextResponse("This origin is not listed.", 403)
        await app(scope, receive, send)

    def _within_rate(self, address: str) -> bool:
        now_s = time.monotonic()
        clear_at_s = max(self._clear_at_s.pop(address, 0), now_s)
        allowed = clear_at_s - now_s < BURST / CALLS_A_SECOND
        self._clear_at_s[address] = clear_at_s + allowed / CALLS_A_SECOND
        if len(self._clear_at_s) > _ADDRESSES_KEPT:
            del self._clear_at_s[next(iter(self._clear_at_s))]
        return allowed


def _check_origin(origin: str) -> None:
    found = re.fullmatch(r"(https?)://([a-z0-9.-]+|\[[0-9a-f:]+\])(:[0-9]{1,5})?", origin)
    if not found or (found[1], found[3]) in (("https", ":443"), ("http", ":80")):
        raise InputError(f"{origin!r} is not an origin", "write it as https://teller.bank.example")
    if found[1] == "http" and not _is_loopback(found[2]):
        raise InputError(f"anyone on the network could change a page from {origin}", "use https")


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"
