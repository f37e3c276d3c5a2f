"""A virtual Wacom STU. Like the real one it takes any well-formed transfer, and then refuses a
command given in the wrong state by way of its status report."""

import secrets
import struct
import zlib
from collections.abc import Callable

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding, rsa
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from PIL import Image

from paraph.pad.protocols.stu import Stu
from paraph.pad.virtual.device import Device, Pen, Stall
from paraph.pad.virtual.lcd import Area, Lcd

READY, IMAGE, CAPTURE, COMPUTING, BOOTING = 0, 1, 2, 3, 4
_WRONG_STATE, _BAD_PARAMETER, _BAD_ENCODING = 0x02, 0x04, 0x10
_TOO_MUCH_DATA, _BAD_ZLIB, _BAD_AREA = 0x11, 0x12, 0x15
PRIME = 2**128 - 15449  # a safe prime; each real pad holds its own
BASE = 2
_NOT_READY, _TOO_SHORT = 0xFF, 0xFD
_UNITS_PER_MM = 100
_ENCODING_FLAGS = {300: 0x02, 430: 0x02, 500: 0x02, 520: 0x06, 530: 0x0F, 540: 0x0F}
_FLAG_OF_ENCODING = {0: 0x02, 1: 0x01, 2: 0x04, 4: 0x08}


class _CommandRefused(Exception):
    pass


class VirtualStu(Device):
    def __init__(self, protocol: Stu) -> None:
        self._series = series = protocol.series
        self._new = series in (430, 530, 540)
        self.size_mm = protocol.size_mm
        self.rate_hz = None if self._new else 200
        self.encoding_flags = _ENCODING_FLAGS[series]
        self.firmware = (2, 3) if series == 500 else (1, 0)
        self._max = (
            *(round(side * _UNITS_PER_MM) for side in protocol.size_mm),
            protocol.max_pressure,
        )
        self._lcd = Lcd(protocol.screen)
        self._whole = self._lcd.whole

        self.state, self._result = READY, 0
        self._busy_polls = 0  # status reads until it is Ready by itself
        self.inking, self._inking_area = True, self._whole
        self._pen_mode = self._sequence = 0
        self._rsa = RsaUnit()
        self._public = self._key = self._session = b""
        self._held: tuple[bytes, bytes] | None = None  # the first of a pair of samples

        # Length with the id, the one state that allows it if any, and what it does.
        self._commands: dict[int, tuple[int, int | None, Callable[[bytes], None]]] = {
            0x13: (17, READY, self._take_host_key),
            0x15: (5, READY, self._start_capture),
            0x16: (2, CAPTURE, self._end_capture),
            0x21: (2, None, self._set_inking),
            0x25: (2, READY, self._start_image),
            0x26: (256, IMAGE, self._take_block),
            0x27: (2, IMAGE, self._end_image),
        }
        if series != 300:
            self._commands[0x32] = (2, None, self._set_pen_mode)
        if self._new or series == 520:
            self._commands[0x2A] = (9, None, self._set_inking_area)
        if self._new:
            self._commands[0x24] = (11, READY, self._start_image)
            self._commands[0x2D] = (5, None, self._set_ink)
            self._commands[0x40] = (68, READY, self._rsa_command)

    def stay_busy(self, state: int, polls: int) -> None:
        self.state, self._busy_polls = state, polls

    def get_feature(self, report_id: int) -> bytes:
        if report_id == 0x03:
            status = bytes([0x03, self.state, self._result, 0, 0])
            if self._busy_polls:
                self.stay_busy(self.state if self._busy_polls > 1 else READY, self._busy_polls - 1)
            return status
        if report_id == 0x08:
            name = f"STU-{self._series}".encode()
            return struct.pack("B9s3B4s", 0x08, name, *self.firmware, 0, b"\x02")
        if report_id == 0x09:
            limits = struct.pack(">B5H", 0x09, *self._max, *self._lcd.size)
            if self._series in (300, 500):
                return limits + b"\xff" * 6  # not valid on these models
            return limits + struct.pack(">BHB2x", 200, 2540, self.encoding_flags)
        if report_id == 0x1A:
            return b"\x1a" + (0 if self._new else PRIME).to_bytes(16)
        if report_id == 0x1B:
            return b"\x1b" + BASE.to_bytes(2)
        if report_id == 0x14:
            return b"\x14" + (b"" if self.state == COMPUTING else self._public).ljust(16, b"\0")
        if report_id in (0x40, 0x50) and self._new:
            return self._rsa.piece() if report_id == 0x40 else self._rsa.status()
        raise Stall

    def set_feature(self, report: bytes) -> list[bytes]:
        if report[0] not in self._commands:
            raise Stall
        length, state, act = self._commands[report[0]]
        if len(report) != length:
            raise Stall
        try:
            if state not in (None, self.state):
                raise _CommandRefused(_WRONG_STATE)
            act(report)
            self._result = 0
        except _CommandRefused as refusal:
            self._result = refusal.args[0]
        return [self._rsa.status()] if report[:2] == b"\x40\x05" else []

    def screen(self) -> Image.Image:
        return self._lcd.image()

    def sense(self, pen: Pen) -> list[bytes]:
        x, y, pressure, near, down, pad_ms = pen
        self._lcd.trace(x, y, bool(down and self.inking), self._inking_area)
        sample = bytes(6)
        if near:
            max_x, max_y, max_pressure = self._max
            word = 0x8000 | down << 12 | round(pressure * max_pressure)
            sample = struct.pack(">3H", word, round(x * max_x), round(y * max_y))
        self._sequence = (self._sequence + 1) & 0xFFFF
        counters = struct.pack(">2H", round(pad_ms) & 0xFFFF, self._sequence)
        option = (b"", counters[:2], counters[2:], counters)[self._pen_mode]

        if self.state != CAPTURE:
            return [(b"\x01", b"\x30", b"\x30", b"\x34")[self._pen_mode] + sample + option]
        if self._pen_mode == 3:
            return [b"\x33" + self._encrypt(sample + counters + b"\0\0" + self._session)]
        if self._held is None and near:
            self._held = (sample, option)
            return []
        (first, first_option), self._held = self._held or (sample, option), None
        block = self._encrypt(self._session + first + sample)
        return [(b"\x31" if option else b"\x10") + block + first_option + option]

    def _take_host_key(self, report: bytes) -> None:
        self._public, self._key = diffie_hellman(report[1:])
        self.stay_busy(COMPUTING, 3)

    def _rsa_command(self, report: bytes) -> None:
        if not self._rsa.command(report):
            raise _CommandRefused(_BAD_PARAMETER)
        self._key = self._rsa.key

    def _start_capture(self, report: bytes) -> None:
        if not self._key:
            raise _CommandRefused(_WRONG_STATE)
        self._encrypt = Cipher(algorithms.AES(self._key), modes.ECB()).encryptor().update
        self.state, self._session, self._held = CAPTURE, report[1:], None

    def _end_capture(self, report: bytes) -> None:
        self.state, self._key = READY, b""

    def _set_inking(self, report: bytes) -> None:
        self.inking = bool(report[1])

    def _set_inking_area(self, report: bytes) -> None:
        self._inking_area = self._area(report[1:])

    def _set_ink(self, report: bytes) -> None:
        blue, green, red, thickness = report[1:]
        self._lcd.ink = ((red, green, blue), 1 + 2 * thickness)

    def _set_pen_mode(self, report: bytes) -> None:
        if report[1] > (3 if self._new else 2):
            raise _CommandRefused(_BAD_PARAMETER)
        self._pen_mode = report[1]

    def _start_image(self, report: bytes) -> None:
        if not _FLAG_OF_ENCODING.get(report[1], 0) & self.encoding_flags:
            raise _CommandRefused(_BAD_ENCODING)
        self._image_area = self._area(report[3:]) if report[0] == 0x24 else self._whole
        self.state, self._encoding, self._image = IMAGE, report[1], bytearray()

    def _take_block(self, report: bytes) -> None:
        self._image += report[3 : 3 + int.from_bytes(report[1:3], "little")]

    def _end_image(self, report: bytes) -> None:
        self.state = READY
        if report[1]:
            return
        left, top, right, bottom = self._image_area
        try:
            data = zlib.decompress(self._image) if self._encoding == 1 else bytes(self._image)
        except zlib.error as error:
            raise _CommandRefused(_BAD_ZLIB) from error
        bits = {2: 16, 4: 24}.get(self._encoding, 1)
        expected = -(-(right - left) * bits // 8) * (bottom - top)
        if len(data) != expected:
            raise _CommandRefused(_TOO_MUCH_DATA if len(data) > expected else _BAD_PARAMETER)
        if bits == 16:  # Pillow wants the low byte first
            data = bytes(byte for pair in zip(data[1::2], data[::2], strict=True) for byte in pair)
        mode, raw_mode = {1: ("1", "1"), 16: ("RGB", "BGR;16"), 24: ("RGB", "BGR")}[bits]
        self._lcd.draw(self._image_area, mode, raw_mode, data)

    def _area(self, rectangle: bytes) -> Area:
        left, top, right, bottom = struct.unpack("<4H", rectangle)
        if not (left <= right < self._whole[2] and top <= bottom < self._whole[3]):
            raise _CommandRefused(_BAD_AREA)
        return left, top, right + 1, bottom + 1


def diffie_hellman(host_public: bytes) -> tuple[bytes, bytes]:
    """The pad's public value, and the AES key."""
    private = 2 + secrets.randbelow(PRIME - 3)
    shared = pow(int.from_bytes(host_public), private, PRIME)
    return pow(BASE, private, PRIME).to_bytes(16), shared.to_bytes(16)


class RsaUnit:
    """Reports 40 and 50, for Wacom's choice of AES-256 and RSA-2048 with OAEP."""

    def __init__(self) -> None:
        self.key = self._choice = self._exponent = self._modulus = self._wrapped = b""
        self._index = 0

    def command(self, report: bytes) -> bool:
        """Whether it was valid."""
        command, parameter, length = report[1:4]
        if command == 1 and report[2:4] == b"\x02\x82":
            self._choice = report[2:4]
            self.key = self._exponent = self._modulus = self._wrapped = b""
        elif command == 2 and parameter == 0 and self._choice:
            self._exponent = report[4 : 4 + length]
        elif command == 2 and parameter == 1 and self._choice:
            self._modulus += report[4 : 4 + length]
        elif command == 5 and self._exponent and len(self._modulus) == 256:
            self.key = secrets.token_bytes(32)
            host = rsa.RSAPublicNumbers(*map(int.from_bytes, (self._exponent, self._modulus)))
            oaep = padding.OAEP(padding.MGF1(hashes.SHA1()), hashes.SHA1(), None)
            self._wrapped = host.public_key().encrypt(self.key, oaep)
        elif command == 4 and parameter == 2 and self._wrapped:
            self._index = length
        else:
            return False
        return True

    def piece(self) -> bytes:
        piece = self._wrapped[64 * self._index :][:64]
        return bytes([0x40, 4, 2, len(piece)]) + piece.ljust(64, b"\0")

    def status(self) -> bytes:
        states = [
            0 if self._exponent else _NOT_READY,
            0 if len(self._modulus) == 256 else _TOO_SHORT,
            0 if self._wrapped else _NOT_READY,
        ]
        return (b"\x50" + self._choice.ljust(3, b"\0") + bytes([*states, 0, 7])).ljust(17, b"\0")
