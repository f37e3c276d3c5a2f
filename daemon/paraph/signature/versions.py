"""A model's version, which follows from its content so that an edit cannot keep the old one."""

import hashlib
import re

import msgspec

_MAX_NAME = 47  # leaves room for the digest in 64 characters


def version_of(claimed: str, content: object, *, short_digest_of: object = None) -> str:
    """The name in `claimed`, and a digest of `content`.

    The first formats were written with a short digest of part of the content. Evidence bears
    those versions, so one that is true stands.
    """
    if short_digest_of is not None and claimed.endswith(f"-{_digest(short_digest_of)[:8]}"):
        return claimed
    name = re.sub(r"-([0-9a-f]{8}){1,2}\Z", "", claimed)[:_MAX_NAME]
    return f"{name}-{_digest(content)[:16]}"


def _digest(content: object) -> str:
    return hashlib.sha256(msgspec.json.encode(content)).hexdigest()
