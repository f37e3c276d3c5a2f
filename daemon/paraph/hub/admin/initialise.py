"""Making a new hub's folder."""

import os
import socket
from pathlib import Path

from cryptography.hazmat.primitives.serialization import Encoding

from paraph.crypto.certificates import Authority, key_bytes
from paraph.folder import HUB_CONFIG, write_durably
from paraph.hub.config import HubConfig
from paraph.hub.issuer import AUTHORITY_FILE
from paraph.service.accounts import socket_group
from paraph.service.setting_up import THROWAWAY_KEY, EvidenceKey, setting_up
from paraph.settings import parse_settings, settings_text
from paraph.store.vault import create_vault
from paraph.v1.store_pb2 import HubState

HUB_STATE = "hub"


def initialise(
    folder: Path,
    listen: str,
    *,
    address: str | None = None,
    authority: Authority | None = None,
    evidence_key: EvidenceKey = THROWAWAY_KEY,
) -> None:
    host, _, port = listen.rpartition(":")
    if address is None and host in ("0.0.0.0", "[::]"):
        address = f"{socket.getfqdn()}:{port}"
    group = socket_group(folder, "manager")
    text = settings_text("A Paraph hub.", listen=listen, address=address, manager_group=group)
    parse_settings(text, HubConfig, folder / HUB_CONFIG)
    authority = authority or Authority.new()
    with setting_up(folder, "hub", text, evidence_key) as public_key:
        state = HubState(
            authority=authority.certificate.public_bytes(Encoding.DER),
            authority_key=key_bytes(authority.key),
            evidence_key=public_key,
            stamp_key=os.urandom(32),
        )
        create_vault(folder, "hub", {HUB_STATE: state})
        write_durably(
            folder / AUTHORITY_FILE, authority.certificate.public_bytes(Encoding.PEM), 0o644
        )
