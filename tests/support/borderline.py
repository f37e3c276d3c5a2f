"""Getting an inconclusive verdict from a terminal, whatever its model and pad."""

import numpy as np

import paraph
from paraph.signature.codec import decode_token, encode_token
from support.daemon import genuine


def inconclusive_request(terminal, subject):
    return _search(terminal, subject)[0]


def near_miss(terminal, subject):
    """A token that is inconclusive for any subject newly enrolled with the default signatures."""
    return _search(terminal, subject)[1]


def _search(terminal, subject):
    """Synthetic signatures, slowed and squashed by more or by less until one is."""
    amount = 0.5
    for attempt in range(100, 160):
        token = decode_token(genuine(attempt))
        t = token.t * (1 + amount) + 70 * amount * np.sin(token.t / 90)
        y = token.y * (1 - amount / 2)
        changed = encode_token(paraph.Token(token.x, y, t, token.pen_down, token.pressure))
        request_id = f"{subject[-80:]}-{attempt}"
        verdict = terminal.verdict(subject, changed, request_id=request_id)
        if verdict == "inconclusive":
            return request_id, changed
        terminal.run("unlock", subject)
        terminal.run("template", "revert", subject)
        amount += 0.03 if verdict == "accepted" else -0.03
    raise AssertionError("no change made it inconclusive")
