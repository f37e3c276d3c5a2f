"""Addresses and limits that clients and servers share."""

import os
from functools import cache
from pathlib import Path
from urllib.parse import quote

from paraph.roles import Role

MAX_MESSAGE_BYTES = 16 << 20
MESSAGE_LIMITS = [("grpc.max_receive_message_length", MAX_MESSAGE_BYTES)]

# Often enough to hold a NAT's mapping open, and to notice a dead line within a minute.
KEEPALIVE = [
    ("grpc.keepalive_time_ms", 30_000),
    ("grpc.keepalive_timeout_ms", 20_000),
    ("grpc.http2.ping_timeout_ms", 20_000),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.http2.min_ping_interval_without_data_ms", 10_000),
]

_MAX_SOCKET_PATH = 107


def socket_path(folder: Path, role: Role) -> Path:
    return folder / f"{role}.sock"


def socket_address(folder: Path, role: Role) -> str:
    path = socket_path(folder.absolute(), role)
    if len(bytes(path)) > _MAX_SOCKET_PATH:
        path = socket_path(_short_name(path.parent), role)
    return f"unix:{quote(str(path))}"


@cache
def _short_name(folder: Path) -> Path:
    return Path(f"/proc/self/fd/{os.open(folder, os.O_PATH)}")
