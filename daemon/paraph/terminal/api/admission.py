"""Whom a terminal admits over TCP. It is held in memory, since every call is checked against it."""

from paraph.crypto.certificates import Fleet, Unrecognised, fleet_of, holder_of, is_hubs_own
from paraph.roles import STAFF, Caller, Role
from paraph.rpc.admission import (
    FOREIGN,
    REVOKED,
    refuse_other_fleet,
    require_branch,
)
from paraph.v1.store_pb2 import Membership


class Admission:
    def __init__(self) -> None:
        self.follow(Membership(), revoked=False)

    def follow(self, membership: Membership, *, revoked: bool) -> None:
        self.membership, self._revoked = membership, revoked
        policy, certificate = membership.policy, membership.tls_certificate
        self._fleet = Fleet(policy.fleet, policy.generation)
        self._refused, self._earlier_staff = set(policy.revoked), set(policy.earlier_staff)
        self._branch = holder_of(certificate).branch if certificate else ""

    def admit(self, caller: Caller, path: str | None) -> None:
        if self._revoked and caller.role is not Role.HUB:  # which is told so over its link
            raise Unrecognised("this terminal has been revoked, and admits nobody")
        if caller.id in self._refused:
            raise Unrecognised(REVOKED)
        if self._fleet.id:
            refuse_other_fleet(caller, self._fleet.id)
            if not self._knows(caller):
                raise Unrecognised(FOREIGN)
        elif caller.role is not Role.HUB and not is_hubs_own(self.membership.authority):
            raise Unrecognised(
                "this terminal cannot tell its own fleet's certificates from the CA's others "
                "until it has synced with an upgraded hub"
            )
        if caller.role in STAFF:
            require_branch(caller, self._branch)

    def _knows(self, caller: Caller) -> bool:
        if caller.role is Role.HUB:
            return caller.id == self._fleet.id
        fleet = fleet_of(caller.certificate)
        if caller.role in STAFF:
            return fleet == self._fleet or caller.id in self._earlier_staff
        return fleet is not None
