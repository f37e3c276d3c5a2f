"""The bank's tokens, which name an operator and where they work. They are checked offline."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import jwt
import msgspec
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from cryptography.hazmat.primitives.serialization import load_pem_public_key

from paraph.errors import InputError, NotAllowed
from paraph.rpc.admission import OtherBranch
from paraph.subjects.ids import check_id
from paraph.v1.terminal_pb2 import TerminalStatus
from paraph.web.bank_clock import BankClock

AUDIENCE = "paraph"
MAX_LIFE_S = 3600
LEEWAY_S = 30
MAX_TOKEN_LENGTH = 8192

_CURVES = {"secp256r1": ["ES256"], "secp384r1": ["ES384"]}
# The library would go by the terminal's clock.
_UNTIMED: Any = {"verify_exp": False, "verify_iat": False, "verify_nbf": False}

_Seconds = Annotated[float, msgspec.Meta(ge=0, le=2**37)]


class BadToken(NotAllowed, reason="bad-token", status="UNAUTHENTICATED"):
    remedy = "send `Authorization: Bearer` and a token signed by the bank"


class TokenExpired(BadToken, reason="token-expired"):
    cause = "the token has expired, or is not valid yet"
    remedy = "get a new one; if that fails too, put GetChallenge's nonce in it"


class Claims(msgspec.Struct):
    """What a token must say. It needs a branch or a terminal."""

    sub: str
    iat: _Seconds
    exp: _Seconds
    nbf: _Seconds = 0
    branch: str = ""
    terminal: str = ""
    nonce: str = ""

    def require_for(self, status: TerminalStatus) -> None:
        terminals = status.terminal_id, status.hub.name
        if self.branch not in ("", status.hub.branch) or self.terminal not in ("", *terminals):
            raise OtherBranch("this token is for another branch or terminal")


class TokenChecker:
    """Takes only tokens signed by the pinned keys, each with its own kind of algorithm."""

    def __init__(self, key_files: Sequence[Path], clock: BankClock) -> None:
        self._keys, self.clock = [*map(_pinned, key_files)], clock

    def check(self, authorization: str) -> Claims:
        scheme, _, token = authorization.partition(" ")
        if scheme.lower() != "bearer" or not 0 < len(token) <= MAX_TOKEN_LENGTH:
            raise BadToken("there is no token, or it is too long")
        try:
            claims = msgspec.convert(self._signed(token), Claims)
            check_id(claims.sub, "its `sub`")
        except (jwt.PyJWTError, msgspec.ValidationError, InputError) as error:
            raise BadToken(f"the token is malformed: {error}") from None
        if not (claims.branch or claims.terminal):
            raise BadToken("the token names neither a branch nor a terminal")
        if claims.exp - claims.iat > MAX_LIFE_S:
            raise BadToken(f"a token may last at most {MAX_LIFE_S // 60} minutes")
        self.clock.follow(claims.iat, claims.nonce)
        if not max(claims.iat, claims.nbf) - LEEWAY_S <= self.clock.now_s() < claims.exp:
            raise TokenExpired
        return claims

    def _signed(self, token: str) -> dict[str, Any]:
        for key, algorithms in self._keys:
            try:
                return jwt.decode(token, key, algorithms, audience=AUDIENCE, options=_UNTIMED)
            except (jwt.InvalidSignatureError, jwt.InvalidAlgorithmError):
                continue
        raise BadToken("none of the pinned keys signed this token")


def _pinned(path: Path) -> tuple[Any, list[str]]:
    try:
        key = load_pem_public_key(path.read_bytes())
    except (ValueError, UnsupportedAlgorithm):
        key = None
    if isinstance(key, ec.EllipticCurvePublicKey) and key.curve.name in _CURVES:
        return key, _CURVES[key.curve.name]
    if isinstance(key, rsa.RSAPublicKey) and key.key_size >= 2048:
        return key, ["RS256", "PS256"]
    if isinstance(key, ed25519.Ed25519PublicKey):
        return key, ["EdDSA"]
    raise InputError(
        f"{path} is not a public key in PEM: P-256, P-384, Ed25519, or RSA-2048 and up"
    )
