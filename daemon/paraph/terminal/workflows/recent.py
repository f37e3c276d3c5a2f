"""Who may look back at an attempt."""

from paraph.errors import NotFound
from paraph.roles import Caller, Role
from paraph.terminal.context import TerminalContext
from paraph.v1.store_pb2 import RecentAttempt


def may_see(caller: Caller, attempt: RecentAttempt) -> bool:
    return caller.role is not Role.TELLER or caller.actor == attempt.actor


def find_recent(place: TerminalContext, request_id: str, caller: Caller) -> RecentAttempt:
    attempt = place.vault.recent.get(request_id)
    if attempt is None or not may_see(caller, attempt):
        raise NotFound("that request is not among your attempts of the last hour")
    return attempt
