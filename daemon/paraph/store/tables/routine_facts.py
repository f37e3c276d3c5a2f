"""Routine facts, stored apart from their subjects' rows."""


def numbered(number: int, key: bytes) -> bytes:
    """What a row's encryption is bound to."""
    return b"%d/" % number + key
