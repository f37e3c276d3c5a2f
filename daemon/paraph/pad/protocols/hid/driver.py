"""Reads the pen that the report descriptor declares."""

from paraph.pad.errors import NoPad, NoPen
from paraph.pad.link import Link
from paraph.pad.protocols.driver import Codec, Driver
from paraph.pad.protocols.hid import Digitizer
from paraph.pad.recording import Recording
from paraph.pad.surface import MM_PER_INCH, pen_surface
from paraph.portable import hid


class DigitizerDriver(Driver):
    def __init__(self, link: Link, protocol: Digitizer) -> None:
        super().__init__(link, protocol)
        pens = hid.Pens(link.report_descriptor())
        self.surface, self.decode = _codec(protocol, pens)
        link.start_reading(pens.longest_report)
        for report in protocol.setup:
            link.set_feature(bytes(report))

    @staticmethod
    def codec(protocol: Digitizer, recording: Recording) -> Codec:
        return _codec(protocol, hid.Pens(recording.descriptor))


def _codec(protocol: Digitizer, pens: hid.Pens) -> Codec:
    if not pens.reports:
        raise NoPen("the device's report descriptor declares no pen", "choose another profile")
    first = pens.reports[0]
    across, down = (
        MM_PER_INCH / protocol.units_per_inch
        if protocol.units_per_inch
        else axis.span_mm / (axis.high - axis.low)
        for axis in (first.fields["x"], first.fields["y"])
    )
    if not (across and down):
        raise NoPad("the pen does not declare its size", "give units_per_inch in a profile for it")
    return Codec(pen_surface(first, (across, down), hid.SCAN_TIME_MS, None), pens.decode)
