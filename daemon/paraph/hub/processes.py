"""What the processes of a hub on PostgreSQL know of each other's addresses and settings."""

from paraph.hub.config import DAY_MS, HubConfig, fleet_wide
from paraph.store.vault import Vault
from paraph.v1.store_pb2 import HubProcess, HubProcesses

_PROCESSES = "processes"
_FORGOTTEN_AFTER_MS = 7 * DAY_MS
_MOST = 16


def known_processes(vault: Vault) -> list[HubProcess]:
    """Those that have run lately, the latest first."""
    return list(vault.state.get(_PROCESSES, HubProcesses).processes)


def note_process(vault: Vault, config: HubConfig) -> None:
    """At each start, and now and then, so that terminals are told of every address in use."""
    now_ms = vault.clock.running_ms()
    this = HubProcess(address=config.dialled_address, settings=fleet_wide(config), at_ms=now_ms)
    with vault.transaction():
        before = known_processes(vault)
        others = [
            each
            for each in before
            if each.address != this.address and now_ms - each.at_ms < _FORGOTTEN_AFTER_MS
        ]
        after = [this, *others][:_MOST]
        vault.state.put(_PROCESSES, HubProcesses(processes=after))
        if {each.address for each in after} != {each.address for each in before}:
            vault.announce()
