"""Standard HID digitizers, which describe their own reports."""

from paraph.pad.protocols.settings import Positive, ProtocolSettings, Report


class Digitizer(ProtocolSettings, frozen=True, kw_only=True, tag="hid"):
    """What a descriptor may leave out."""

    units_per_inch: Positive | None = None  # overrides the descriptor
    setup: tuple[Report, ...] = ()
