"""The last few attempts, with their ink. Memory only: on disk, ink is sealed to the bank."""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from paraph.errors import NotFound
from paraph.subjects.record import Record
from paraph.v1.common_pb2 import Token
from paraph.v1.terminal_pb2 import VerifyResult
from paraph.vault.vault import Vault

KEPT = 50
KEPT_FOR_MS = 3_600_000


class Recent(NamedTuple):
    request_id: str
    subject: str
    result: VerifyResult
    token: Token | None
    enrolment: bytes
    at_ms: int


class RecentAttempts:
    def __init__(self, vault: Vault) -> None:
        self._vault = vault
        self._attempts: deque[Recent] = deque(maxlen=KEPT)

    def add(
        self, request_id: str, subject: str, result: VerifyResult, token: Token | None, of: Record
    ) -> None:
        assert of.active
        now_ms = self._vault.clock.running_ms()
        self._attempts.append(Recent(request_id, subject, result, token, of.active.id, now_ms))

    def newest_first(self) -> Iterator[Recent]:
        oldest_ms = self._vault.clock.running_ms() - KEPT_FOR_MS
        for recent in reversed(self._attempts.copy()):
            if recent.at_ms >= oldest_ms:
                stored = self._vault.attempts.get(recent.request_id)  # an erasure deletes that
                if stored and stored.subject == recent.subject:
                    yield recent

    def get(self, request_id: str) -> Recent:
        for recent in self.newest_first():
            if recent.request_id == request_id:
                return recent
        raise NotFound(
            f"that request is not among the last hour's {KEPT} attempts since the daemon started; "
            "have the customer sign again"
        )
