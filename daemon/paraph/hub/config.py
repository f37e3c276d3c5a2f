"""hub.toml."""

from pathlib import Path
from typing import Annotated

import msgspec

from paraph.folder import HUB_CONFIG, require
from paraph.settings import Table, VisitorsADay, check_address, load_settings

DAY_MS = 86_400_000

Days = Annotated[float, msgspec.Meta(gt=0, le=36_600)]

_OF_ONE_PROCESS = (
    "listen",
    "address",
    "other_addresses",
    "manager_group",
    "journal",
    "metrics_file",
)


class HubConfig(Table, frozen=True, kw_only=True):
    """A hub's settings, as docs/configuration.md describes them."""

    listen: str
    address: str | None = None
    other_addresses: Annotated[tuple[str, ...], msgspec.Meta(max_length=15)] = ()
    visitors_a_day: VisitorsADay = 0
    manager_group: str | None = None
    certificate_days: Days = 365
    lease_days: Days | None = None
    evidence_retention_days: Days = 3653
    require_specimen: bool = False
    require_notice: bool = False
    journal: str = "journal"
    metrics_file: str | None = None

    def __post_init__(self) -> None:
        check_address(self.listen, "listen")
        check_address(self.dialled_address, "address")
        for other in self.other_addresses:
            check_address(other, "other_addresses")

    @property
    def dialled_address(self) -> str:
        return self.address or self.listen


def fleet_wide(config: HubConfig) -> str:
    """The settings that every process of a hub must share, as lines of hub.toml."""
    changed = {
        field.name: getattr(config, field.name)
        for field in msgspec.structs.fields(config)
        if field.name not in _OF_ONE_PROCESS and getattr(config, field.name) != field.default
    }
    return "".join(f"{key} = {msgspec.json.encode(v).decode()}\n" for key, v in changed.items())


def load_config(folder: Path) -> HubConfig:
    return load_settings(require(folder, HUB_CONFIG), HubConfig)
