"""Whom the hub admits over TCP. It is held in memory, since every call is checked against it."""

from collections.abc import Iterable

from paraph.crypto.certificates import Unrecognised
from paraph.roles import STAFF, Caller, Role
from paraph.rpc.admission import (
    FOREIGN,
    REVOKED,
    AwaitingTrust,
    OtherBranch,
    TerminalRevoked,
    refuse_other_fleet,
)
from paraph.v1.hub_pb2 import Member

_LINK = "/paraph.v1.UplinkService/Link"
# Every other RPC of the hub's own sees or changes the whole fleet.
_FOR_ONE_BRANCH = ("/paraph.v1.HubService/GetSubject", "/grpc.")


class Roster:
    def __init__(self, fleet_id: str, members: Iterable[Member]) -> None:
        self._fleet_id = fleet_id
        self._members = {member.id: member for member in members}

    def admit(self, caller: Caller, path: str | None) -> None:
        """`path` is None for a call to be passed on, whose branch is checked then."""
        refuse_other_fleet(caller, self._fleet_id)
        member = self._members.get(caller.id)
        if caller.role is Role.INVITEE or (member is None and path == _LINK):
            return  # joining looks up the invitation, and a link tells a manager of a stranger
        if member is None or member.role != caller.role:
            raise Unrecognised(FOREIGN)
        require_standing(member)
        if caller.role in STAFF and caller.branch and path and not path.startswith(_FOR_ONE_BRANCH):
            raise OtherBranch(
                f"{path.rpartition('/')[2]} on the hub reaches every branch, and this certificate "
                "is limited",
                "name a terminal of your branch, or ask head office",
            )


def require_standing(member: Member) -> None:
    if member.revoked:
        raise TerminalRevoked() if member.role == Role.TERMINAL else Unrecognised(REVOKED)
    if member.waiting:
        raise AwaitingTrust(member.name)
