"""Printing replies, for people and as JSON."""

import argparse
import json
import time
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from google.protobuf.message import Message

from paraph.text import printable
from paraph.v1.common_pb2 import Moment


def plain(message: Message) -> dict[str, Any]:
    """Unlike protobuf's own JSON: numbers stay numbers, bytes are hex, enums are plain words."""

    def value(field: Any, item: Any) -> Any:
        if field.enum_type:
            prefix = field.enum_type.values[0].name.removesuffix("UNSPECIFIED")
            known = field.enum_type.values_by_number.get(item)
            return known.name.removeprefix(prefix).lower() if known else item
        if field.message_type:
            return plain(item)
        return item.hex() if isinstance(item, bytes) else item

    result: dict[str, Any] = {}
    for field in message.DESCRIPTOR.fields:
        item = getattr(message, field.name)
        if field.is_repeated:
            result[field.name] = [value(field, each) for each in item]
        elif field.has_presence and not message.HasField(field.name):
            result[field.name] = None
        else:
            result[field.name] = value(field, item)
    return result


def report(args: argparse.Namespace, data: object, lines: Iterable[str]) -> None:
    """With --json, `data`, which may hold messages and dataclasses; or else the lines."""
    if args.json:
        print(json.dumps(data, indent=2, default=_as_json))
    else:
        for line in lines:
            print(printable(line))


def _as_json(value: Any) -> object:
    return plain(value) if isinstance(value, Message) else asdict(value)


def when(unix_ms: int) -> str:
    if not unix_ms:
        return "never"
    return time.strftime("%Y-%m-%d %H:%M:%SZ", time.gmtime(min(max(unix_ms // 1000, 0), 2**37)))


def moment(at: Moment) -> str:
    return when(at.unix_ms) + ("" if at.trusted else "?")
