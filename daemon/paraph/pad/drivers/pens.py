"""Pens with no screen to draw on: standard HID digitizers, and layouts given by a profile."""

from paraph.pad.drivers.base import Codec, Driver
from paraph.pad.errors import NoPad
from paraph.pad.link import Link
from paraph.pad.profiles import Digitizer, Fixed
from paraph.pad.surface import MM_PER_INCH, Surface
from paraph.portable import hid
from paraph.portable.pen_report import Field, PenReport
from paraph.portable.sample import Sample


class NoPen(NoPad):
    """This interface has no pen, though another of the device's may."""


def fixed_report(protocol: Fixed) -> PenReport:
    ranges = {"x": protocol.x_range, "y": protocol.y_range, "pressure": (0, protocol.max_pressure)}
    fields = {
        name: Field([(8 * byte + bit, size) for byte, bit, size in pieces], *ranges.get(name, ()))
        for name, pieces in protocol.fields().items()
    }
    return PenReport(protocol.report_id, protocol.length, fields, protocol.contact_above)


def fixed_codec(protocol: Fixed) -> Codec:
    report = fixed_report(protocol)
    mm_per_unit = (MM_PER_INCH / protocol.units_per_inch,) * 2
    return Codec(_surface(report, mm_per_unit, protocol.tick_ms, protocol.rate_hz), report.decode)


def digitizer_codec(protocol: Digitizer, pens: hid.Pens) -> Codec:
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
    return Codec(_surface(first, (across, down), hid.SCAN_TIME_MS, None), pens.decode)


class PenDriver(Driver):
    def __init__(self, link: Link, protocol: Fixed | Digitizer) -> None:
        super().__init__(link)
        if isinstance(protocol, Fixed):
            codec, longest = fixed_codec(protocol), protocol.length
        else:
            pens = hid.Pens(link.report_descriptor())
            codec, longest = digitizer_codec(protocol, pens), pens.longest_report
        self.surface, self._decode = codec
        link.start_reading(longest)
        for report in protocol.setup:
            link.set_feature(bytes(report))

    def decode(self, report: bytes) -> list[Sample]:
        return self._decode(report)


def _surface(
    report: PenReport, mm_per_unit: tuple[float, float], tick_ms: float, rate_hz: float | None
) -> Surface:
    fields = report.fields
    return Surface(
        x_range=(fields["x"].low, fields["x"].high),
        y_range=(fields["y"].low, fields["y"].high),
        mm_per_unit=mm_per_unit,
        max_pressure=fields["pressure"].high if "pressure" in fields else 0,
        tick_ms=tick_ms,
        tick_wrap=fields["tick"].wrap if "tick" in fields else 0,
        sequence_wrap=fields["sequence"].wrap if "sequence" in fields else 0,
        steady=rate_hz is not None,
        rate_hz=rate_hz,
    )
