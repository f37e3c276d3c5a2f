"""The RPCs that let terminals and staff in, and put them out."""

import asyncio
import os
from collections.abc import Callable

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from cryptography.hazmat.primitives.asymmetric.types import CertificatePublicKeyTypes
from cryptography.hazmat.primitives.serialization import Encoding

from paraph.errors import AlreadyExists, InputError, NotAllowed, NotFound
from paraph.hub.config import DAY_MS
from paraph.hub.office import Office
from paraph.rpc import certificates
from paraph.rpc.certificates import Holder, Unrecognised
from paraph.rpc.roles import STAFF, Caller, Role
from paraph.settings import check_address
from paraph.subjects.ids import check_name
from paraph.sync.membership import join_code
from paraph.v1 import hub_pb2 as api
from paraph.v1.evidence_pb2 import ChainHead
from paraph.v1.store_pb2 import StoredInvitation, StoredMember
from paraph.v1.sync_pb2 import Invitation, JoinRequest, JoinResponse
from paraph.vault.signing import JOIN, is_signed_by, key_id

INVITATIONS = "invitation/"
MAX_INVITATION_S = 30 * 86_400

# The code's certificate outlives it, so that a late user is told why rather than hung up on.
_GRACE_MS = 90 * DAY_MS


class MembershipService:
    def __init__(self, office: Office) -> None:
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
            certificate=office.authority.issue(holder, key.public_key(), expiry + _GRACE_MS),
            private_key=certificates.key_bytes(key),
        )
        with office.vault.transaction():
            stored = StoredInvitation(request=request, expiry_unix_ms=expiry)
            office.vault.state.put(INVITATIONS + holder.id, stored)
            office.audit("invite", caller, detail=request.name)
        return api.InviteResponse(code=join_code(invitation))

    async def join(self, request: JoinRequest, caller: Caller) -> JoinResponse:
        response = await asyncio.to_thread(self._admit, request, caller)
        self.on_change()
        return response

    def issue(self, request: api.IssueRequest, caller: Caller) -> api.IssueResponse:
        office = self._office
        if request.role not in STAFF:
            raise InputError("the role must be teller, manager or auditor")
        holder = Holder(request.role, check_name(request.name, "the holder's name"), _new_id())
        key = certificates.requested_key(request.certificate_request.encode(), Encoding.PEM)
        certificate = office.authority.issue(holder, key, office.new_expiry())
        member = api.Member(
            id=holder.id,
            role=holder.role,
            name=holder.name,
            certificate_expiry_unix_ms=certificates.expiry_unix_ms(certificate),
        )
        with office.vault.transaction():
            self._namesakes(request.name, request.role)
            office.audit("issue", caller, detail=f"{holder.role}:{holder.name}")
            office.members.put_for_good(StoredMember(member=member))
        return api.IssueResponse(
            certificate=certificates.certificate_pem(certificate).decode(),
            authority=certificates.certificate_pem(office.state.authority).decode(),
        )

    async def revoke(self, request: api.RevokeRequest, caller: Caller) -> api.RevokeResponse:
        response = await asyncio.to_thread(self._expel, request.name, caller)
        self.on_change()
        return response

    def trust(self, request: api.TrustRequest, caller: Caller) -> api.TrustResponse:
        office = self._office
        with office.vault.transaction():
            stored = office.members.terminal_named(request.name)
            if stored.member.quarantined:
                stored.ClearField("audit_head")
            stored.member.quarantined = False
            del stored.member.alerts[:]
            office.members.put(stored)
            office.audit("trust", caller, detail=request.name)
        return api.TrustResponse()

    def _admit(self, request: JoinRequest, caller: Caller) -> JoinResponse:
        office, terminal_id = self._office, key_id(request.signing_key)
        if not is_signed_by(request.signing_key, JOIN, request.certificate_request):
            raise InputError("the certificate request is not signed by the terminal's signing key")
        key = certificates.requested_key(request.certificate_request.body, Encoding.DER)
        with office.vault.transaction():
            asked = self._use_invitation(caller.id, terminal_id)
            member = api.Member(
                id=terminal_id, role=Role.TERMINAL, name=asked.name, branch=asked.branch
            )
            stored = office.members.get(terminal_id) or StoredMember(
                member=member, signing_key=request.signing_key, audit_head=ChainHead()
            )
            if stored.member.revoked:
                raise Unrecognised("this terminal has been revoked; set up a new folder to join")
            if (stored.member.name, stored.member.branch) != (asked.name, asked.branch):
                raise AlreadyExists("this terminal has already joined under another name or branch")
            if any(other.member.id != terminal_id for other in office.members.named(asked.name)):
                raise AlreadyExists("another terminal has this name; revoke it, or pick another")
            stored.member.address = asked.address
            tls_certificate = terminal_certificate(office, stored, key)
            office.audit("join", caller, detail=terminal_id)
            office.members.put_for_good(stored)
        signer = Holder(certificates.SIGNER, asked.name, terminal_id, asked.branch)
        signing_key = Ed25519PublicKey.from_public_bytes(request.signing_key)
        return JoinResponse(
            tls_certificate=tls_certificate,
            signing_certificate=office.authority.issue(signer, signing_key, None),
            policy=office.policy,
            hub_dials=bool(asked.address),
        )

    def _use_invitation(self, invitation_id: str, terminal_id: str) -> api.InviteRequest:
        vault = self._office.vault
        invitation = vault.state.get(INVITATIONS + invitation_id, StoredInvitation)
        if invitation.used_by not in ("", terminal_id):
            raise NotAllowed("this join code has been used; make another with `paraph hub invite`")
        if invitation.expiry_unix_ms < vault.clock.unix_ms():
            raise NotAllowed("this join code has expired; make another with `paraph hub invite`")
        invitation.used_by = terminal_id
        vault.state.put(INVITATIONS + invitation_id, invitation)
        return invitation.request

    def _expel(self, name: str, caller: Caller) -> api.RevokeResponse:
        office = self._office
        with office.vault.transaction():
            # Revoked ones too, so that the command can be run again for its list.
            members = [stored for stored in office.members.all() if stored.member.name == name]
            invitations = office.vault.state.under(INVITATIONS, StoredInvitation)
            codes = [key for key, each in invitations.items() if each.request.name == name]
            if not members and not codes:
                raise NotFound("no terminal or person has that name; see `paraph hub status`")
            for key in codes:
                office.vault.state.delete(key)
            office.audit("revoke", caller, detail=name)
            for stored in members:
                if not stored.member.revoked:
                    stored.member.revoked = True
                    office.members.put_for_good(stored)
            office.policy = office.current_policy()
        return api.RevokeResponse(revoked=[stored.member for stored in members])

    def _namesakes(self, name: str, role: str) -> list[StoredMember]:
        namesakes = self._office.members.named(name)
        for stored in namesakes:
            if stored.member.role != role:
                raise AlreadyExists(f"a {stored.member.role} has that name; revoke it first")
        return namesakes


def terminal_certificate(
    office: Office, stored: StoredMember, key: CertificatePublicKeyTypes
) -> bytes:
    member = stored.member
    holder = Holder(Role.TERMINAL, member.name, member.id, member.branch)
    hosts = certificates.terminal_hosts(member.id, member.name)
    stored.tls_certificate = office.authority.issue(holder, key, office.new_expiry(), hosts)
    member.certificate_expiry_unix_ms = certificates.expiry_unix_ms(stored.tls_certificate)
    return stored.tls_certificate


def _new_id() -> str:
    return os.urandom(16).hex()
