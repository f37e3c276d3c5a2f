"""The JSON of the signature_pad browser library's `toData()`, versions 2 to 5."""

import msgspec
import numpy as np

from paraph.errors import InputError
from paraph.formats._common import MM_PER_CSS_PIXEL, check_count
from paraph.signature.token import MAX_POINTS, Token

MAX_CONTAINERS = 3 * MAX_POINTS + 1  # every point a stroke of its own


class _Point(msgspec.Struct, gc=False):
    x: float
    y: float
    time: float | None = None
    pressure: float | None = None


class _PointGroup(msgspec.Struct):
    points: list[_Point]


# The library's defaults, which `fromData()` needs in each stroke.
_PEN = {
    "penColor": "black",
    "dotSize": 0,
    "minWidth": 0.5,
    "maxWidth": 2.5,
    "velocityFilterWeight": 0.7,
    "compositeOperation": "source-over",
}
# Version 2 has bare lists of points.
_DECODER = msgspec.json.Decoder(list[_PointGroup | list[_Point]], strict=False)


def parse(data: bytes) -> Token:
    if data.count(b"{") + data.count(b"[") > MAX_CONTAINERS:
        raise InputError(f"the JSON is over the limit of {MAX_CONTAINERS:,} arrays and objects")
    try:
        groups = _DECODER.decode(data.decode("utf-8-sig", errors="replace"))
    except msgspec.ValidationError as error:
        raise InputError(
            f"the JSON must be signature_pad's toData() alone, an array of strokes: {error}"
        ) from error
    except msgspec.DecodeError as error:
        raise InputError(f"the JSON is damaged or cut short: {error}") from error
    except RecursionError as error:
        raise InputError("the JSON is nested too deeply") from error

    strokes = [group.points if isinstance(group, _PointGroup) else group for group in groups]
    points = [point for stroke in strokes for point in stroke]
    check_count(len(points))
    t, pressure = _optional(points, "time"), _optional(points, "pressure")
    return Token(
        np.array([point.x for point in points]) * MM_PER_CSS_PIXEL,
        np.array([point.y for point in points]) * MM_PER_CSS_PIXEL,
        np.subtract(t, t[0]),
        pressure=pressure if any(pressure) else None,
        stroke_start=[place == 0 for stroke in strokes for place in range(len(stroke))],
    )


def _optional(points: list[_Point], name: str) -> list[float]:
    """A value that every point has, or zeros if none has it."""
    values = [getattr(point, name) for point in points]
    if 0 < values.count(None) < len(values):
        raise InputError(f"point {values.index(None) + 1} has no {name}, though others do")
    return [value or 0 for value in values]


def serialise(token: Token) -> bytes:
    if not token.pen_down.any():
        raise InputError("the pen never touched, and signature_pad's JSON holds only strokes")
    pressure = np.zeros(len(token)) if token.pressure is None else token.pressure
    table = np.array([token.x / MM_PER_CSS_PIXEL, token.y / MM_PER_CSS_PIXEL, token.t, pressure])
    table = table.T.round(6)
    if not np.isfinite(table).all():
        raise InputError("a coordinate or time is too large for JSON")
    points = [_Point(x, y, int(t) if t.is_integer() else t, p) for x, y, t, p in table.tolist()]
    return msgspec.json.encode([_PEN | {"points": points[stroke]} for stroke in token.strokes()])
