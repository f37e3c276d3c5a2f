"""The running hub."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from pathlib import Path

from paraph.errors import ParaphError
from paraph.hub.admin.metrics import readings
from paraph.hub.app import Hub
from paraph.hub.config import DAY_MS
from paraph.hub.processes import note_process
from paraph.roles import Caller, Role
from paraph.rpc.server import Server
from paraph.service.metrics import MetricsFile
from paraph.service.supervisor import Supervisor
from paraph.service.systemd import feed_watchdog
from paraph.store.clock import Clock
from paraph.v1.hub_pb2 import GetFleetRequest

_HOUSEKEEPING_S = 600
_FORGETTING_S = 2

_log = logging.getLogger(__name__)


@asynccontextmanager
async def running(folder: Path, clock: Clock | None = None) -> AsyncIterator[Hub]:
    """The caller holds the folder's lock."""
    async with AsyncExitStack() as cleanup:
        hub, loop = Hub(folder, clock), asyncio.get_running_loop()
        context, vault, supervisor = hub.context, hub.vault, Supervisor()
        cleanup.push_async_callback(hub.close)
        cleanup.push_async_callback(_keep_house_at_exit, hub)
        server = Server(
            hub.routes, context.roster.admit, hub.links.relay, vault.probe if vault.shared else None
        )
        cleanup.push_async_callback(server.stop)
        cleanup.push_async_callback(supervisor.stop)
        cleanup.callback(hub.links.close)

        def on_commit() -> None:
            change = None
            with suppress(ParaphError):  # the commit stands
                change = vault.subjects.last_urgent_change()
            loop.call_soon_threadsafe(hub.links.nudge, change)

        vault.watch_commits(on_commit)
        if shared := vault.shared:
            note = partial(note_process, vault, context.config)
            note()
            shared.follow(partial(loop.call_soon_threadsafe, hub.links.follow_members))
            supervisor.start("noting this process", partial(_every, _HOUSEKEEPING_S, note))
        joined = asyncio.Event()
        supervisor.start("following other processes", partial(hub.links.keep_in_touch, joined))
        await joined.wait()
        fleet = partial(hub.fleet.get_fleet, GetFleetRequest(), Caller(Role.MANAGER, "local"))
        metrics = MetricsFile(vault, context.config.metrics_file, lambda: readings(fleet()))
        await server.listen(context.config.listen, context.issuer.credentials)
        supervisor.start("following members", partial(hub.links.keep_following, supervisor, server))
        house_s = min(_HOUSEKEEPING_S, context.config.evidence_retention_days * DAY_MS / 1000)
        supervisor.start("housekeeping", partial(_every, house_s, hub.keep_house))
        forget = hub.duplicates.forget_the_departed
        supervisor.start("forgetting erased subjects", partial(_every, _FORGETTING_S, forget))
        supervisor.start("rotating keys", hub.rotation.finish_interrupted)
        supervisor.start("writing metrics", metrics.keep_current)
        supervisor.start("feeding the watchdog", partial(feed_watchdog, supervisor, vault.probe))
        await server.listen_locally(folder, Role.MANAGER, context.config.manager_group)
        yield hub


async def _every(period_s: float, work: Callable[[], None]) -> None:
    while True:
        await asyncio.sleep(period_s)
        await asyncio.to_thread(work)


async def _keep_house_at_exit(hub: Hub) -> None:
    try:
        await asyncio.to_thread(hub.keep_house)
    except ParaphError as error:
        _log.error("%s", error)
