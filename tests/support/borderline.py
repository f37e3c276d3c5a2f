"""A synthetic signature that the template of `Terminal.enrol` finds inconclusive."""

import numpy as np

import paraph
from paraph.vault.tokens import decode_token, encode_token
from support.daemon import genuine


def borderline():
    """A genuine signature, slowed and squashed until the library finds it inconclusive."""
    template = paraph.build_template([decode_token(genuine(attempt)) for attempt in range(5)])
    token = decode_token(genuine(5))
    wobble = np.sin(token.t / 90)
    for amount in np.linspace(0, 1, 100):
        t = token.t * (1 + amount) + 70 * amount * wobble
        changed = paraph.Token(
            token.x, token.y * (1 - amount / 2), t, token.pen_down, token.pressure
        )
        result = paraph.match(template, changed)
        if result.distance > (result.accept_below + result.reject_above) / 2:
            return encode_token(changed)
    raise AssertionError("no change made it inconclusive")
