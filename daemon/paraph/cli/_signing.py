"""Following an enrolment or a verification, and playing files when the pad asks for them."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import grpc

from paraph.errors import NotReady, about_file
from paraph.text import printable
from paraph.v1 import terminal_pb2 as api
from paraph.v1.common_pb2 import Token
from paraph.v1.terminal_pb2_grpc import TerminalServiceStub, VirtualPadServiceStub


class Counter:
    """A terminal's signing calls, and its virtual pad's."""

    def __init__(self, channel: Any) -> None:
        self.terminal = TerminalServiceStub(channel)
        self.virtual = VirtualPadServiceStub(channel)

    def require_virtual(self) -> None:
        if not self.terminal.GetStatus(api.GetStatusRequest()).status.pad.virtual:
            raise NotReady(
                "--from needs a virtual pad, and this terminal has a real one", "sign on the pad"
            )

    def follow(self, events: Iterator[Any], tokens: Sequence[Token], *, quiet: bool) -> Any:
        """Returns the stream's result."""
        unplayed, result = list(tokens), None
        try:
            for event in events:
                if event.HasField("result"):
                    result = event.result
                    continue
                if not quiet:
                    print(printable(_describe(event.progress)), file=sys.stderr)
                if event.progress.stage == api.STAGE_WAITING and unplayed:
                    self.virtual.Play(api.PlayRequest(token=unplayed.pop(0)))
        finally:
            if isinstance(events, grpc.RpcContext):
                events.cancel()
        return result


def read_tokens(paths: Sequence[Path]) -> list[Token]:
    """Before the pad is asked for anything, so that a bad file costs no attempt."""
    if not paths:
        return []
    from paraph.formats import read_token
    from paraph.signature.codec import encode_token

    tokens = []
    for path in paths:
        token = read_token(path)
        with about_file(path):
            tokens.append(encode_token(token))
    return tokens


def _describe(progress: api.Progress) -> str:
    sample = f"sample {progress.sample} of {progress.samples}: " if progress.samples else ""
    if progress.stage == api.STAGE_SIGNING:
        return f"{sample}signing"
    return f"{sample}waiting for the customer" + (f" ({progress.note})" if progress.note else "")
