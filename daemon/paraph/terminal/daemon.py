"""The running terminal."""

import asyncio
import logging
import signal
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from pathlib import Path

from paraph.audit_actions import Action
from paraph.errors import StoreFault
from paraph.pad.pad import Pad
from paraph.roles import Role
from paraph.rpc.server import Server
from paraph.service.metrics import MetricsFile
from paraph.service.supervisor import Supervisor
from paraph.service.systemd import feed_watchdog
from paraph.store.clock import Clock
from paraph.terminal.admin.metrics import readings
from paraph.terminal.api.admission import Admission
from paraph.terminal.api.listener import Listener
from paraph.terminal.api.signing_service import SigningService
from paraph.terminal.app import SERVICES, Terminal
from paraph.terminal.workflows.pad_scheduler import PadScheduler
from paraph.v1.evidence_pb2 import AuditEntry
from paraph.v1.terminal_pb2 import PadStatus

_RECENT_CHECK_S = 300

_log = logging.getLogger(__name__)


@asynccontextmanager
async def running(folder: Path, clock: Clock | None = None) -> AsyncIterator[Terminal]:
    """The caller holds the folder's lock."""
    async with AsyncExitStack() as cleanup:
        terminal = Terminal(folder, clock)
        cleanup.push_async_callback(terminal.close)
        place, vault, uplink = terminal.place, terminal.vault, terminal.uplink
        config, supervisor = place.config, Supervisor()
        station = _open_station(terminal, supervisor)
        cleanup.push_async_callback(asyncio.to_thread, _note, terminal, Action.STOP)
        cleanup.push_async_callback(asyncio.to_thread, station.close)
        await asyncio.to_thread(_note, terminal, Action.START)

        admission = Admission()
        server = Server(terminal.routes, admission.admit)
        cleanup.push_async_callback(server.stop)
        cleanup.push_async_callback(uplink.stop)
        cleanup.push_async_callback(supervisor.stop)
        cleanup.callback(station.cancel)
        listener = Listener(config.listen, server, admission, uplink, supervisor)
        signing = SigningService(place, station)
        terminal.handlers.update(
            Enroll=signing.enroll,
            Verify=signing.verify,
            ListAttempts=signing.list_attempts,
            GetReceipt=signing.get_receipt,
            JoinHub=listener.join_hub,
        )
        terminal.routes.mount(SERVICES["TerminalService"], **terminal.handlers)
        _connect_uplink(terminal, station, listener)
        terminal.rotation.give_way = station.free
        terminal.retirement.pad_is_busy = lambda: station.busy
        terminal.retirement.on_done = _stop_soon
        await listener.open()

        read_store = vault.probe
        metrics = MetricsFile(vault, config.metrics_file, lambda: readings(terminal.status()))
        supervisor.start("dialling the hub", uplink.keep_dialling)
        supervisor.start("checking the lease", uplink.watch_lease)
        supervisor.start("forgetting recent ink", partial(_expire_recent, terminal))
        supervisor.start("rotating keys", terminal.rotation.finish_interrupted)
        supervisor.start("writing metrics", metrics.keep_current)
        supervisor.start(
            "feeding the watchdog", partial(feed_watchdog, supervisor, read_store, station.stuck)
        )
        await server.listen_locally(folder, Role.TELLER, config.teller_group)
        await server.listen_locally(folder, Role.MANAGER, config.manager_group)
        yield terminal


async def _expire_recent(terminal: Terminal) -> None:
    while True:
        await asyncio.sleep(_RECENT_CHECK_S)
        await asyncio.to_thread(terminal.vault.recent.expire)


def _stop_soon() -> None:
    """A reply that goes through the hub needs the link for a moment more."""
    asyncio.get_running_loop().call_later(0.5, signal.raise_signal, signal.SIGTERM)


def _open_station(terminal: Terminal, supervisor: Supervisor) -> PadScheduler:
    place, config = terminal.place, terminal.place.config
    virtual = None
    if config.virtual:  # a real terminal never even loads this code
        from paraph.pad.virtual import virtual_pad
        from paraph.terminal.api.virtual_service import VirtualPadService

        virtual = virtual_pad(place.profile)
        pen = VirtualPadService(virtual)
        terminal.routes.mount(
            SERVICES["VirtualPadService"],
            Play=pen.play,
            GetScreen=pen.get_screen,
            MovePen=pen.move_pen,
        )
    backend = virtual.backend if virtual else None
    pad = Pad(
        place.profile,
        backend=backend,
        labels=config.labels,
        serial=config.pad_serial,
        supervisor=supervisor,
    )
    station = PadScheduler(pad, config.signing_timeout_s)
    if virtual:
        station.on_release = virtual.discard  # or one request's file could sign the next
    terminal.pad_status = lambda: PadStatus(busy=station.busy, **pad.status()._asdict())
    return station


def _connect_uplink(terminal: Terminal, station: PadScheduler, listener: Listener) -> None:
    place, uplink, loop = terminal.place, terminal.uplink, asyncio.get_running_loop()

    def wake() -> None:
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(uplink.wake.set)

    # What a signing writes can wait until the teller has the answer.
    terminal.vault.watch_commits(lambda: None if station.busy else wake())
    station.on_free = uplink.wake.set
    place.needs_hub = wake
    uplink.pad_is_free = station.free
    uplink.on_membership = listener.follow_membership


def _note(terminal: Terminal, action: Action) -> None:
    """On a full disk the daemon still starts, so that it can say why it cannot sign."""
    if terminal.retirement.done:
        return
    try:
        terminal.place.guard.settle_interrupted()
        terminal.vault.audit.append(AuditEntry(action=action))
    except StoreFault as error:
        _log.error("%s", error)
