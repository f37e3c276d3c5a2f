"""A virtual Topaz HID pad, whose packets straddle reports and arrive in bursts."""

import struct

from PIL import Image

from paraph.pad.protocols.topaz import Topaz
from paraph.pad.virtual.device import Pen, RangedDevice, Stall
from paraph.pad.virtual.lcd import Lcd

_BURST_MS = 16
_UNSTATED_RATE_HZ = 120
_LEFTOVERS = b"\xc1\x62\x07\x0b\x04\x08\x4c"  # a real pad does not zero the unused bytes


class VirtualTopaz(RangedDevice):
    packet_size = 8

    def __init__(self, protocol: Topaz) -> None:
        super().__init__(protocol)
        self.rate_hz = protocol.rate_hz or _UNSTATED_RATE_HZ
        self._lcd = Lcd(protocol.screen) if protocol.screen else None
        self._stream = b""
        self._burst = 0.0

    def sense(self, pen: Pen) -> list[bytes]:
        if self._lcd:
            self._lcd.trace(pen.x, pen.y, pen.down, self._lcd.whole)
        x, y = self.units(pen)
        status = (0xC1 if pen.down else 0xC0) if pen.near else 0x80
        self._stream += bytes([status, x % 128, x // 128, y % 128, y // 128])
        if pen.down and pen.pad_ms // _BURST_MS == self._burst:
            return []
        self._burst = pen.pad_ms // _BURST_MS
        pieces = [self._stream[at : at + 7] for at in range(0, len(self._stream), 7)]
        self._stream = b""
        return [bytes([len(piece)]) + piece + _LEFTOVERS[len(piece) :] for piece in pieces]

    def output(self, report: bytes) -> None:
        if self._lcd is None or len(report) > 24:
            raise Stall
        if report in (b"\xff\x02", b"\xff\x03"):  # the backlight
            return
        command, x, y, width, height = struct.unpack(">3s4H", report[:11].ljust(11))
        size = width * height // 8
        rows = {b"\xff\x12\x02": bytes(size), b"\xf2\x07\x02": report[11:]}.get(command)
        if rows is None or len(rows) != size:
            raise Stall
        self._lcd.draw((x, y, x + width, y + height), "1", "1;I", rows)

    def screen(self) -> Image.Image | None:
        return self._lcd.image() if self._lcd else None
