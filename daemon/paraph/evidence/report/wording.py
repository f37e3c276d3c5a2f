"""Values as the report's templates print them."""

import unicodedata
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from markupsafe import Markup

from paraph.v1.common_pb2 import Moment

NOT_RECORDED = "not recorded"
_UNITS_S = {"day": 86_400, "hour": 3600, "minute": 60, "second": 1}


def verbatim(text: str) -> Markup:
    """Someone else's text. Characters that would hide or reorder it are spelt out."""
    shown = (
        f"[U+{ord(letter):04X}]"
        if unicodedata.category(letter) in ("Cc", "Cf") and letter not in "\n\r\t"
        else letter
        for letter in text
    )
    return Markup("<bdi>{}</bdi>").format("".join(shown))


def recorded(text: str) -> str:
    return verbatim(text) if text else NOT_RECORDED


def moment(at: Moment) -> str:
    if not at.unix_ms:
        return f"a date {NOT_RECORDED}"
    time = datetime.fromtimestamp(min(max(at.unix_ms / 1000, 0), 2**37), UTC)
    doubt = "" if at.trusted else " (by a clock that was not trusted)"
    return f"{time.day} {time:%B %Y at %H:%M:%S} UTC{doubt}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def before(earlier: Moment, later: Moment) -> str:
    gap_s = (later.unix_ms - earlier.unix_ms) / 1000
    if gap_s < 1:
        return "less than a second before" if gap_s >= 0 else "(a clock was wrong) after"
    unit = next((unit for unit, length in _UNITS_S.items() if gap_s >= 2 * length), "second")
    return f"{counted(int(gap_s / _UNITS_S[unit]), unit)} before"


FILTERS: dict[str, Callable[..., Any]] = {
    **{each.__name__: each for each in (verbatim, recorded, moment, counted, before)},
    "figure": "{:#.3g}".format,
    "percent": "{:.0%}".format,
}
