"""Running the console until it is told to stop."""

import asyncio
import os
import secrets
import signal
import socket
import sys
import threading
import webbrowser
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile

from aiohttp import web

from paraph.console.relay import Relay
from paraph.console.site import make_site
from paraph.errors import NotReady

_GOODBYE_S = 0.2  # a signature in progress is cancelled, not waited for


def serve(folder: Path, port: int, level: str, *, open_browser: bool) -> None:
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except (OSError, OverflowError) as error:
        raise NotReady(f"cannot listen on port {port}: {error}", "choose another --port") from error
    with listener:
        asyncio.run(_until_stopped(folder, listener, level, open_browser))


async def _until_stopped(
    folder: Path, listener: socket.socket, level: str, open_browser: bool
) -> None:
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    token, port = secrets.token_urlsafe(24), listener.getsockname()[1]
    async with Relay.to(folder, level) as relay:
        runner = web.AppRunner(
            make_site(relay, token, port),
            access_log=None,  # every path holds the token
            handler_cancellation=True,  # a page that has gone must free the pad
            shutdown_timeout=_GOODBYE_S,
        )
        await runner.setup()
        try:
            await web.SockSite(runner, listener).start()
            url = f"http://127.0.0.1:{port}/{token}/"
            print("Open this address, and keep it to yourself. Ctrl+C stops.", file=sys.stderr)
            print(url, flush=True)
            with ExitStack() as stack:
                if open_browser and _has_display():
                    stack.enter_context(_opened(url))
                await stop.wait()
        finally:
            await runner.cleanup()


def _has_display() -> bool:
    """Without one, `webbrowser` would start a text browser in this terminal."""
    return sys.platform == "darwin" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))


@contextmanager
def _opened(url: str) -> Iterator[None]:
    """By way of a private file, since every user of the machine can read a command line."""
    with NamedTemporaryFile("w", prefix="paraph-", suffix=".html") as file:
        print(f'<meta http-equiv="refresh" content="0;url={url}">', file=file, flush=True)
        address = Path(file.name).as_uri()
        threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        yield
