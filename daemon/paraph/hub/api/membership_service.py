"""The RPCs that let terminals and staff in, and put them out."""

import asyncio
import os
from collections import Counter
from collections.abc import Callable

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from cryptography.hazmat.primitives.asymmetric.types import CertificatePublicKeyTypes
from cryptography.hazmat.primitives.serialization import Encoding

from paraph.audit_actions import Action
from paraph.crypto import certificates
from paraph.crypto.certificates import Holder
from paraph.crypto.signing import JOIN, is_signed_by, key_id
from paraph.errors import AlreadyExists, InputError, NotAllowed, NotFound
from paraph.hub.config import DAY_MS
from paraph.hub.context import INVITATIONS, HubContext
from paraph.roles import LOCAL, STAFF, Caller, Role
from paraph.rpc.admission import TerminalRevoked
from paraph.settings import check_address
from paraph.subjects.ids import check_branches, check_name
from paraph.sync.membership import ANOTHER_HUB, join_code
from paraph.v1 import hub_pb2 as api
from paraph.v1.evidence_pb2 import ChainHead
from paraph.v1.store_pb2 import StoredInvitation, StoredMember
from paraph.v1.sync_pb2 import Invitation, JoinRequest, JoinResponse

MAX_STAFF_BRANCHES = 100
MAX_INVITATION_S = 30 * 86_400

# The code's certificate outlives it, so that a late user is told why rather than hung up on.
_GRACE_MS = 90 * DAY_MS
_NO_SUCH_MEMBER = "no terminal or person has that name; see `paraph hub status`"


class MembershipService:
    def __init__(self, office: HubContext) -> None:
        self._office = office
        self.on_change: Callable[[], None] = lambda: None

    def invite(self, request: api.InviteRequest, caller: Caller) -> api.InviteResponse:
        office = self._office
        check_name(request.name, "a terminal's name")
        if request.address:
            check_address(request.address, "the terminal's address")
        if request.valid_s > MAX_INVITATION_S:
            raise InputError("a join code lasts 30 days at most")
        namesakes = [stored.member for stored in self._namesakes(request.name, Role.TERMINAL)]
        request.branch = request.branch or next((m.branch for m in namesakes), request.name)
        check_name(request.branch, "a branch's name")
        expiry = office.vault.clock.unix_ms() + (request.valid_s * 1000 or DAY_MS)
        holder, key = Holder(Role.INVITEE, request.name, _new_id()), certificates.new_key()
        invitation = Invitation(
            address=office.config.dialled_address,
            authority=office.state.authority,
            certificate=office.certify(holder, key.public_key(), expiry + _GRACE_MS),
            private_key=certificates.key_bytes(key),
        )
        with office.vault.transaction():
            stored = StoredInvitation(request=request, expiry_unix_ms=expiry)
            office.vault.state.put(INVITATIONS + holder.id, stored)
            office.audit(Action.INVITE, caller, detail=request.name)
        return api.InviteResponse(code=join_code(invitation))

    async def join(self, request: JoinRequest, caller: Caller) -> JoinResponse:
        response = await asyncio.to_thread(self._admit, request, caller)
        self.on_change()
        return response

    def issue(self, request: api.IssueRequest, caller: Caller) -> api.IssueResponse:
        office = self._office
        if request.role not in STAFF:
            raise InputError("the role must be teller, manager or auditor")
        member = api.Member(
            id=_new_id(), role=request.role, name=check_name(request.name, "the holder's name")
        )
        key = certificates.requested_key(request.certificate_request.encode(), Encoding.PEM)
        with office.vault.transaction():
            member.branches.extend(self._branches(request))
            name, generation = self._certified_name(member), office.members.generation()
            holder = Holder(member.role, name, member.id, ",".join(member.branches))
            certificate = office.certify(holder, key, office.new_expiry())
            member.certificate_expiry_unix_ms = certificates.expiry_unix_ms(certificate)
            where = f" at {holder.branch}" if holder.branch else ""
            office.audit(Action.ISSUE, caller, detail=f"{holder.role}:{holder.name}{where}")
            office.members.put_for_good(
                StoredMember(
                    member=member,
                    trusted_in=generation,
                    certified_in=generation,
                    certified_name="" if name == member.name else name,
                )
            )
        office.refresh()
        return api.IssueResponse(
            certificate=certificates.certificate_pem(certificate).decode(),
            authority=certificates.authority_pem(office.state.authority, office.fleet_id).decode(),
        )

    async def revoke(self, request: api.RevokeRequest, caller: Caller) -> api.RevokeResponse:
        response = await asyncio.to_thread(self._expel, request.name, caller)
        self.on_change()
        return response

    async def trust(self, request: api.TrustRequest, caller: Caller) -> api.TrustResponse:
        response = await asyncio.to_thread(self._vouch, request, caller)
        self.on_change()
        return response

    def _branches(self, request: api.IssueRequest) -> list[str]:
        if request.branches and request.all_branches:
            raise InputError("name some branches or ask for all, not both")
        if len(request.branches) > MAX_STAFF_BRANCHES:
            raise InputError(f"a certificate names at most {MAX_STAFF_BRANCHES} branches")
        if request.branches or request.all_branches:
            return check_branches(request.branches)
        # A renewal keeps the holder's branches.
        held = {tuple(s.member.branches) for s in self._office.members.named(request.name)} - {()}
        if not held and request.role != Role.TELLER:
            return []
        terminals = self._office.members.terminals()
        choices = held or {(s.member.branch,) for s in terminals if not s.member.revoked}
        if len(choices) != 1:
            raise InputError("say where this person works, with --branch or --all-branches")
        return list(choices.pop())

    def _certified_name(self, member: api.Member) -> str:
        """A name is one person's until it is revoked. The next must not pass for that person."""
        for stored in self._namesakes(member.name, member.role):
            first = certificates.distinct_name(LOCAL, stored.member.id)
            return stored.certified_name or (first if member.name == LOCAL else member.name)
        members = self._office.members
        # After a loss, the hub cannot know which names it has given out.
        if member.name == LOCAL or members.called(member.name) or members.generation():
            return certificates.distinct_name(member.name, member.id)
        return member.name

    def _vouch(self, request: api.TrustRequest, caller: Caller) -> api.TrustResponse:
        office = self._office
        with office.vault.transaction():
            chosen = self._to_trust(request)
            for stored in chosen:
                member, waited = stored.member, stored.member.waiting
                if not request.all:
                    if member.quarantined:
                        stored.ClearField("audit_head")
                    member.quarantined = False
                    del member.alerts[:]
                member.waiting, stored.trusted_in = False, office.members.generation()
                (office.members.put_for_good if waited else office.members.put)(stored)
                office.audit(Action.TRUST, caller, detail=member.name)
        office.refresh()
        return api.TrustResponse(trusted=[stored.member for stored in chosen])

    def _to_trust(self, request: api.TrustRequest) -> list[StoredMember]:
        if request.all == bool(request.name):
            raise InputError("name one terminal or person, or ask for all that wait")
        living = [stored for stored in self._office.members.all() if not stored.member.revoked]
        # Two terminals share a name only if one was revoked, and the hub has lost which.
        names = Counter(s.member.name for s in living if s.member.role == Role.TERMINAL)
        if request.all:
            waiting = [s for s in living if s.member.waiting and not s.member.quarantined]
            return [stored for stored in waiting if names[stored.member.name] < 2]
        chosen = [s for s in living if request.name in (s.member.name, s.member.id)]
        if not chosen:
            raise NotFound(_NO_SUCH_MEMBER)
        if any(s.member.waiting for s in chosen) and names[chosen[0].member.name] > 1:
            raise AlreadyExists(
                "two terminals have that name",
                "revoke one by the id that `paraph hub status` shows",
            )
        return chosen

    def _admit(self, request: JoinRequest, caller: Caller) -> JoinResponse:
        office, terminal_id = self._office, key_id(request.signing_key)
        if not is_signed_by(request.signing_key, JOIN, request.certificate_request):
            raise InputError("the certificate request is not signed by the terminal's signing key")
        key = certificates.requested_key(request.certificate_request.body, Encoding.DER)
        with office.vault.transaction():
            if request.members_only and not office.members.get(terminal_id):
                raise AlreadyExists(ANOTHER_HUB)
            asked = self._use_invitation(caller.id, terminal_id)
            member = api.Member(
                id=terminal_id, role=Role.TERMINAL, name=asked.name, branch=asked.branch
            )
            stored = office.members.get(terminal_id) or StoredMember(
                member=member,
                signing_key=request.signing_key,
                audit_head=ChainHead(),
                trusted_in=office.members.generation(),
            )
            if stored.member.revoked:
                raise TerminalRevoked
            if (stored.member.name, stored.member.branch) != (asked.name, asked.branch):
                raise AlreadyExists("this terminal has already joined under another name or branch")
            if any(other.member.id != terminal_id for other in office.members.named(asked.name)):
                raise AlreadyExists("another terminal has this name", "revoke it, or pick another")
            stored.member.address = asked.address
            tls_certificate = terminal_certificate(office, stored, key)
            office.audit(Action.JOIN, caller, detail=terminal_id)
            office.members.put_for_good(stored)
        office.refresh()
        signer = Holder(certificates.SIGNER, asked.name, terminal_id, asked.branch)
        signing_key = Ed25519PublicKey.from_public_bytes(request.signing_key)
        return JoinResponse(
            tls_certificate=tls_certificate,
            signing_certificate=office.certify(signer, signing_key, None),
            policy=office.policy,
            hub_dials=bool(asked.address),
        )

    def _use_invitation(self, invitation_id: str, terminal_id: str) -> api.InviteRequest:
        vault = self._office.vault
        invitation = vault.state.get(INVITATIONS + invitation_id, StoredInvitation)
        if invitation.used_by not in ("", terminal_id):
            raise NotAllowed(
                "this join code has been used", "make another with `paraph hub invite`"
            )
        if invitation.expiry_unix_ms < vault.clock.unix_ms():
            raise NotAllowed("this join code has expired", "make another with `paraph hub invite`")
        invitation.used_by = terminal_id
        vault.state.put(INVITATIONS + invitation_id, invitation)
        return invitation.request

    def _expel(self, name: str, caller: Caller) -> api.RevokeResponse:
        office = self._office
        with office.vault.transaction():
            # Revoked ones too, so that the command can be run again for its list.
            members = office.members.called(name)
            invitations = office.vault.state.under(INVITATIONS, StoredInvitation)
            codes = [key for key, each in invitations.items() if each.request.name == name]
            if not members and not codes:
                raise NotFound(_NO_SUCH_MEMBER)
            for key in codes:
                office.vault.state.delete(key)
            office.audit(Action.REVOKE, caller, detail=name)
            for stored in members:
                if not stored.member.revoked:
                    stored.member.revoked, stored.member.waiting = True, False
                    office.members.put_for_good(stored)
        office.refresh()
        return api.RevokeResponse(revoked=[stored.member for stored in members])

    def _namesakes(self, name: str, role: str) -> list[StoredMember]:
        namesakes = self._office.members.named(name)
        for stored in namesakes:
            if stored.member.role != role:
                raise AlreadyExists(f"a {stored.member.role} has that name", "revoke it first")
        return namesakes


def terminal_certificate(
    office: HubContext, stored: StoredMember, key: CertificatePublicKeyTypes
) -> bytes:
    member = stored.member
    holder = Holder(Role.TERMINAL, member.name, member.id, member.branch)
    hosts = certificates.terminal_hosts(member.id, member.name)
    stored.tls_certificate = office.certify(holder, key, office.new_expiry(), hosts)
    member.certificate_expiry_unix_ms = certificates.expiry_unix_ms(stored.tls_certificate)
    return stored.tls_certificate


def _new_id() -> str:
    return os.urandom(16).hex()
