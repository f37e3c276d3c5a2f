"""Evidence: sealed so that only the bank can open it, and signed by the terminal."""

import zlib
from hashlib import sha256
from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hpke, serialization
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey

from paraph.crypto.signing import EVIDENCE, Signer
from paraph.errors import InputError
from paraph.v1.evidence_pb2 import EvidenceContent, EvidenceStatement

FORMAT_VERSION = 1
ARCHIVE_FORMAT_VERSION = 1
SUITE = hpke.Suite(hpke.KEM.X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.CHACHA20_POLY1305)


def seal_evidence(
    statement: EvidenceStatement, content: EvidenceContent, bank_key: bytes, signer: Signer
) -> bytes:
    statement.format_version = FORMAT_VERSION
    statement.terminal_key = signer.public_key
    statement.bank_key_id = sha256(bank_key).digest()
    statement.sealed = SUITE.encrypt(
        zlib.compress(content.SerializeToString(), 1),
        X25519PublicKey.from_public_bytes(bank_key),
        info=sealing_info(statement),
    )
    return signer.sign(EVIDENCE, statement.SerializeToString()).SerializeToString()


def sealing_info(statement: EvidenceStatement) -> bytes:
    """Ties the sealed part to one record, so that no other can claim it."""
    return EVIDENCE + statement.terminal_key + statement.sequence.to_bytes(8)


def record_name(terminal_id: str, sequence: int, digest: bytes) -> str:
    """For files. It names no subject, nor a request, whose id the bank may build from one."""
    return f"{terminal_id[:8]}-{sequence:06}-{digest.hex()[:8]}"


def private_key_pem(key: X25519PrivateKey) -> bytes:
    return key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )


def public_half(private_pem: bytes) -> bytes | None:
    try:
        key = serialization.load_pem_private_key(private_pem, None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        return None
    return key.public_key().public_bytes_raw() if isinstance(key, X25519PrivateKey) else None


def read_bank_key(public_pem: Path) -> bytes:
    try:
        key = serialization.load_pem_public_key(public_pem.read_bytes())
    except (ValueError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, X25519PublicKey):
        raise InputError(f"{public_pem} is not an X25519 public key in PEM")
    return key.public_bytes_raw()
