"""Whether a customer's files are fit to enrol. It runs in worker processes, and needs no vault."""

from typing import NamedTuple

from paraph.errors import InputError
from paraph.signature import quality
from paraph.signature.codec import decode_token, encode_token, pack_tokens
from paraph.signature.model import Model
from paraph.v1.common_pb2 import TokenList


class Checked(NamedTuple):
    """The signatures to store, packed; or else why not."""

    refusal: str = ""
    together: bytes = b""
    apart: tuple[bytes, ...] = ()  # only if they are too few for a template
    signatures: int = 0


def check_signatures(model: Model, offered: bytes) -> Checked:
    """`offered` is a serialized TokenList."""
    try:
        # They are judged as they will be stored.
        messages = [encode_token(decode_token(t)) for t in TokenList.FromString(offered).tokens]
        tokens = [*map(decode_token, messages)]
        for number, token in enumerate(tokens, 1):
            if problem := quality.capture_problem(token):
                return Checked(f"signature {number}: {problem}")
        review = quality.review_enrolment(tokens, model=model)
        refusal = review.refusal
        if review.outlier is not None:
            del tokens[review.outlier], messages[review.outlier]
            refusal = quality.Enrolment(len(tokens) + 1, model, tokens, dropped=1).finish()
    except InputError as error:
        refusal = str(error)
    if refusal:
        return Checked(refusal)
    few = messages if len(messages) < quality.MIN_SAMPLES else []
    return Checked("", pack_tokens(messages), tuple(pack_tokens([m]) for m in few), len(messages))
