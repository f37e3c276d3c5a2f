"""Why a certificate that the CA did issue may still not count here."""

from paraph.errors import NotAllowed
from paraph.rpc.certificates import Unrecognised, fleet_of
from paraph.rpc.roles import Caller

TERMINAL_REVOKED = "terminal-revoked"  # the reason that `TerminalRevoked` has on the wire
REVOKED = "this certificate has been revoked; ask a manager for a new one"
FOREIGN = "this certificate is not one of this fleet's; ask a manager of its hub for one"


class TerminalRevoked(Unrecognised):
    """A terminal that hears this from its hub wipes its templates, so nothing else may use it."""

    def __init__(self) -> None:
        super().__init__("this terminal has been revoked; set up a new folder to join again")


class AwaitingTrust(Unrecognised):
    def __init__(self, name: str) -> None:
        super().__init__(
            f"the hub has lost track of who was revoked; a manager must run `paraph hub trust "
            f"{name}` on it"
        )


class OtherBranch(NotAllowed):
    """The certificate is limited to branches, and this is not theirs."""


def refuse_other_fleet(caller: Caller, fleet_id: str) -> None:
    """A certificate that names no fleet passes, and has to be known by its id."""
    if (fleet := fleet_of(caller.certificate)) and fleet.id != fleet_id:
        raise Unrecognised(FOREIGN)


def require_branch(caller: Caller, branch: str) -> None:
    if not caller.works_at([branch]):
        raise OtherBranch(
            f"this certificate is not for the branch {branch}; ask a manager for one that is"
        )
