"""What counts as a subject id, a request id, or the name of a terminal, branch or person."""

import re
from collections.abc import Iterable

from paraph.errors import InputError

MAX_ID_LENGTH = 128
MAX_BRANCHES = 1000


def check_id(value: str, what: str = "the subject id") -> str:
    """Ids are compared exactly, so refuse those that differ only in what cannot be seen."""
    if not 0 < len(value) <= MAX_ID_LENGTH:
        raise InputError(f"{what} must have 1 to {MAX_ID_LENGTH} characters")
    if not value.isprintable() or value != value.strip():
        raise InputError(f"{what} must have no control characters, and no space at either end")
    return value


def check_name(value: str, what: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,62}", value):
        raise InputError(f"{what} must be 1 to 63 letters, digits, dots, hyphens or underscores")
    return value


def check_branches(branches: Iterable[str]) -> list[str]:
    names = sorted({check_name(branch, "a branch's name") for branch in branches})
    if len(names) > MAX_BRANCHES:
        raise InputError(f"a template can be scoped to at most {MAX_BRANCHES:,} branches")
    return names
