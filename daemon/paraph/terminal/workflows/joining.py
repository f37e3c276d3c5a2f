"""Joining a hub. The key is on disk before the hub hears of it, so any step can be repeated."""

import asyncio

import grpc
from cryptography.hazmat.primitives.serialization import Encoding

from paraph.crypto import certificates
from paraph.crypto.signing import JOIN
from paraph.errors import AlreadyExists
from paraph.rpc.statuses import error_from
from paraph.sync.dialling import reached
from paraph.sync.membership import ANOTHER_HUB, MEMBERSHIP, invitee_credentials, parse_join_code
from paraph.terminal.context import TerminalContext
from paraph.v1.store_pb2 import Membership
from paraph.v1.sync_pb2 import Invitation, JoinRequest
from paraph.v1.sync_pb2_grpc import UplinkServiceStub

_TIMEOUT_S = 30


async def join(context: TerminalContext, code: str) -> None:
    invitation, signer = parse_join_code(code), context.vault.signer
    membership = await asyncio.to_thread(_with_key, context, invitation)
    csr = certificates.certificate_request(certificates.load_key(membership.tls_key), Encoding.DER)
    fleet = membership.policy.fleet
    request = JoinRequest(
        signing_key=signer.public_key,
        certificate_request=signer.sign(JOIN, csr),
        members_only=bool(membership.tls_certificate) and not fleet,
    )
    # A hub whose codes name no fleet would ignore `members_only`.
    moved = invitation.address != membership.address
    if request.members_only and moved and not _fleet_id(invitation):
        raise AlreadyExists(f"{ANOTHER_HUB}, or if its own has moved, upgrade it and invite again")
    hub = certificates.hub_host(fleet or _fleet_id(invitation))
    addresses = [invitation.address, *invitation.other_addresses]
    async with reached(addresses, invitee_credentials(invitation), hub) as (_, channel):
        try:
            response = await UplinkServiceStub(channel).Join(request, timeout=_TIMEOUT_S)
        except grpc.aio.AioRpcError as error:
            problem = f"the hub at {invitation.address} is out of reach, or not the code's own"
            raise error_from(error, problem) from None
    joined = Membership(
        policy=response.policy,
        address=invitation.address,
        authority=invitation.authority,
        tls_key=membership.tls_key,
        tls_certificate=response.tls_certificate,
        signing_certificate=response.signing_certificate,
        hub_dials=response.hub_dials,
    )
    await asyncio.to_thread(context.replica.join, joined)
    if response.HasField("settings"):
        await asyncio.to_thread(context.settings.receive, response.settings)


def _fleet_id(invitation: Invitation) -> str:
    fleet = certificates.fleet_of(invitation.certificate)
    return fleet.id if fleet else ""


def _with_key(context: TerminalContext, invitation: Invitation) -> Membership:
    with context.vault.transaction():
        membership = context.replica.membership()
        fleets = {membership.policy.fleet, _fleet_id(invitation)} - {""}
        if membership.authority not in (b"", invitation.authority) or len(fleets) > 1:
            raise AlreadyExists(ANOTHER_HUB)
        if not membership.tls_key:
            membership.tls_key = certificates.key_bytes(certificates.new_key())
            context.vault.state.put(MEMBERSHIP, membership)
    return membership
