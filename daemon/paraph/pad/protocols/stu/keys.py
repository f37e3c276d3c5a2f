"""The two ways a Wacom STU agrees an AES key. Neither authenticates the pad."""

import secrets
from contextlib import suppress
from functools import cache

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding, rsa

from paraph.pad.errors import PadFault
from paraph.pad.protocols.stu.commands import Commands
from paraph.portable import stu
from paraph.portable.sample import WireError

_DH_BYTES, _RSA_BYTES, _AES_256_BYTES = 16, 256, 32
_KEY_WAIT_MS, _KEY_POLL_MS = 6000, 20
_COMPUTING, _NOT_READY = 0xFA, 0xFF


def exchange(commands: Commands) -> tuple[bytes, str]:
    """The key, and the scheme's name."""
    prime = 0
    with suppress(PadFault):  # an RSA pad need not answer
        prime = int.from_bytes(commands.get(stu.DH_PRIME))
    try:
        if prime:
            return _diffie_hellman(commands, prime), "AES-128 under DH"
        return _rsa(commands), "AES-256 under RSA"
    except (WireError, PadFault) as error:
        cause = error.cause if isinstance(error, PadFault) else error
        raise PadFault(f"the key exchange with the pad failed: {cause}") from error


def _diffie_hellman(commands: Commands, prime: int) -> bytes:
    # `cryptography` refuses groups under 512 bits, and the pad's has 128.
    base = int.from_bytes(commands.get(stu.DH_BASE))
    if prime.bit_length() < 120 or base < 2:
        raise WireError("its DH group is degenerate")
    private = 2 + secrets.randbelow(prime - 3)
    commands.send(stu.HOST_KEY, pow(base, private, prime).to_bytes(_DH_BYTES))
    commands.make_ready(_KEY_WAIT_MS)
    public = int.from_bytes(commands.get(stu.DEVICE_KEY))
    if not 1 < public < prime - 1:
        raise WireError("its public value is degenerate")
    return pow(public, private, prime).to_bytes(_DH_BYTES)


def _rsa(commands: Commands) -> bytes:
    link, public = commands.link, _host_key().public_key().public_numbers()
    for report in stu.rsa_offer(public.e.to_bytes(3), public.n.to_bytes(_RSA_BYTES)):
        link.set_feature(report)
    if any(commands.get(stu.RSA_STATUS)[3:5]):
        raise WireError("it refused the host's public key")
    _generate(commands)
    wrapped, index = b"", 0
    while len(wrapped) < _RSA_BYTES:
        link.set_feature(stu.rsa_select_piece(index))
        wrapped += stu.rsa_piece(commands.get(stu.RSA_COMMAND))
        index += 1
    oaep = padding.OAEP(padding.MGF1(hashes.SHA1()), hashes.SHA1(), None)
    try:
        key = _host_key().decrypt(wrapped, oaep)[-_AES_256_BYTES:]
    except ValueError as error:
        raise WireError("its session key does not decrypt") from error
    if len(key) != _AES_256_BYTES:
        raise WireError("its session key is too short")
    return key


def _generate(commands: Commands) -> None:
    commands.link.set_feature(stu.rsa_generate())
    for _ in range(_KEY_WAIT_MS // _KEY_POLL_MS):
        state = commands.get(stu.RSA_STATUS)[5]
        if state == 0:
            return
        if state not in (_COMPUTING, _NOT_READY):
            break
        commands.link.clock.sleep_ms(_KEY_POLL_MS)
    raise WireError("it made no session key")


@cache
def _host_key() -> rsa.RSAPrivateKey:
    """Made once a process, since that is slow, and never stored."""
    return rsa.generate_private_key(65537, 8 * _RSA_BYTES)
