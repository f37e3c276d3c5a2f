"""RFC 3161 timestamps, which are never waited for long."""

import asyncio
import time
from contextlib import closing
from hashlib import sha256

from asn1crypto import cms
from pyhanko.sign.timestamps import HTTPTimeStamper

from paraph.errors import Unreachable

WAIT_S = 2
_REST_S = 30  # after a wait in vain, so that a branch that is offline does not wait each time

_silent_until_s: dict[str, float] = {}


def fetch_timestamp(url: str, signature: bytes) -> cms.ContentInfo:
    digest = sha256(signature).digest()
    silent = Unreachable("the server does not answer")
    if time.monotonic() < _silent_until_s.get(url, 0):
        raise silent
    asking = asyncio.wait_for(HTTPTimeStamper(url).async_timestamp(digest, "sha256"), WAIT_S)
    try:
        # Unlike asyncio.run, closing a loop does not wait for a name lookup that hangs.
        with closing(asyncio.new_event_loop()) as loop:
            token = loop.run_until_complete(asking)
        stamped = token["content"]["encap_content_info"]["content"].parsed["message_imprint"]
    except TimeoutError:
        _silent_until_s[url] = time.monotonic() + _REST_S
        raise silent from None
    except (OSError, ValueError, TypeError, KeyError, AttributeError):
        raise Unreachable("the server cannot be reached, or refused") from None
    if stamped["hashed_message"].native != digest:
        raise Unreachable("the server stamped something else")
    return token
