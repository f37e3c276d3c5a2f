"""A virtual STU's side of the two key exchanges."""

import secrets

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding, rsa

PRIME = 2**128 - 15449  # a safe prime; each real pad holds its own
BASE = 2

_NOT_READY, _TOO_SHORT = 0xFF, 0xFD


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
