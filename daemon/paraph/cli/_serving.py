"""Running a daemon until it is told to stop."""

import asyncio
import faulthandler
import logging
import resource
import signal
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from pathlib import Path

from paraph.folder import locked, require
from paraph.service.logs import start_logging
from paraph.service.systemd import notify

_log = logging.getLogger("paraph")


def serve(
    folder: Path, config: str, running: Callable[[Path], AbstractAsyncContextManager[object]]
) -> None:
    start_logging()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a core dump would hold keys and ink
    faulthandler.enable()  # the watchdog's SIGABRT logs where each thread hung, and no values
    require(folder, config)

    async def until_stopped() -> None:
        stop = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        async with running(folder):
            _log.info("ready")
            notify("READY=1")
            await stop.wait()
            notify("STOPPING=1")
        _log.info("stopped")

    # A command that needs no daemon may have the folder for a moment.
    with locked(folder, patience_s=2):
        asyncio.run(until_stopped())
