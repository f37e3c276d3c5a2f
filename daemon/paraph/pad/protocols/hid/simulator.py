"""A virtual HID digitizer."""

import struct

from paraph.pad.protocols.hid import Digitizer
from paraph.pad.virtual.device import Device, Pen, Stall, size_in_mm


class VirtualDigitizer(Device):
    """A pen and a touch screen on one interface, with a palm that lands as the pen leaves."""

    descriptor = bytes.fromhex(
        "050d 0904 a101 8501 0922 a102"  # touch screen, report 1, a finger
        "1500 2501 7508 9501 0942 8102"  # tip
        "0501 26ff0f 7510 9502 0930 0931 8102 c0 c0"  # X, Y
        "050d 0902 a101 8502 0920 a100"  # pen, report 2, a stylus
        "2501 7501 9502 0942 0932 8102 9506 8103"  # tip, in range, padding
        "7510 9501 a4 0501 6511 550d"  # push; lengths in thousandths of a cm
        "0930 26204e 46204e 8102 0931 26e02e 46e02e 8102 b4"  # X, Y; pop
        "0930 26ff03 8102 c0 c0"  # pressure, on the page that the pop restored
    )

    def __init__(self, protocol: Digitizer) -> None:
        self._setup = protocol.setup
        self.size_mm = protocol.size_mm or size_in_mm(
            20_000, 12_000, protocol.units_per_inch or 2540
        )

    def set_feature(self, report: bytes) -> list[bytes]:
        if tuple(report) not in self._setup:
            raise Stall
        return []

    def sense(self, pen: Pen) -> list[bytes]:
        values = (round(pen.x * 20_000), round(pen.y * 12_000), round(pen.pressure * 1023))
        report = struct.pack("<2B3H", 2, pen.down | pen.near << 1, *values)
        return [report] if pen.near else [report, struct.pack("<2B2H", 1, 1, 3000, 3000)]
