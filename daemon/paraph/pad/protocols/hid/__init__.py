"""Standard HID digitizers, which describe their own reports."""

from paraph.pad.protocols.settings import ProtocolSettings, Report, Scale, Side


class Digitizer(ProtocolSettings, frozen=True, kw_only=True, tag="hid"):
    """What a descriptor may leave out or get wrong."""

    units_per_inch: Scale | None = None
    size_mm: tuple[Side, Side] | None = None
    setup: tuple[Report, ...] = ()

    def __post_init__(self) -> None:
        if self.units_per_inch and self.size_mm:
            raise ValueError("give units_per_inch or size_mm, not both")
