"""Getting an inconclusive verdict from a terminal, whatever its model and pad."""

import numpy as np

import paraph
from paraph.vault.tokens import decode_token, encode_token
from support.daemon import genuine


def inconclusive_request(terminal, subject):
    """Synthetic signatures, slowed and squashed by more or by less until one is."""
    amount = 0.5
    for attempt in range(100, 160):
        token = decode_token(genuine(attempt))
        t = token.t * (1 + amount) + 70 * amount * np.sin(token.t / 90)
        y = token.y * (1 - amount / 2)
        changed = encode_token(paraph.Token(token.x, y, t, token.pen_down, token.pressure))
        verdict = terminal.verdict(subject, changed, request_id=f"borderline-{attempt}")
        if verdict == "inconclusive":
            return f"borderline-{attempt}"
        terminal.run("unlock", subject)
        amount += 0.03 if verdict == "accepted" else -0.03
    raise AssertionError("no change made it inconclusive")
