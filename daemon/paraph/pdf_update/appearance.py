"""What a seal adds to its field: the ink and a caption. With no background, it hides nothing."""

import zlib
from collections.abc import Sequence

from paraph.pdf_update.pages import Rectangle
from paraph.pdf_update.syntax import Stream, string
from paraph.render.ink import INK_COLOUR, MM_PER_INCH, PEN_WIDTH_MM, lay_out
from paraph.signature.token import Floats

_POINTS_A_MM = 72 / MM_PER_INCH
_CAPTION_SIZE = 6.0
_LETTER_WIDTH = 0.52  # of Helvetica's size; no caption averages more
_LEADING = 1.15
_PADDING = 2.0
_THINNEST_PEN = 0.5
_UPRIGHT = ([1, 0, 0, 1], [0, 1, -1, 0], [-1, 0, 0, -1], [0, -1, 1, 0])


def appearance(
    strokes: Sequence[Floats],
    caption: Sequence[str],
    box: Rectangle,
    quarter_turns: int,
    *,
    framed: bool,
) -> Stream:
    width, height = box.shown_size(quarter_turns)
    beside = width > 5 * height  # on a mere line, the caption would leave the ink no height
    text_left = width * 0.55 if beside else _PADDING
    size = min(
        _CAPTION_SIZE,
        (width - text_left - _PADDING) / (_LETTER_WIDTH * max(map(len, caption))),
        height * (0.8 if beside else 0.35) / (_LEADING * len(caption)),
    )
    text_top = _PADDING / 2 + _LEADING * size * len(caption)
    room = Rectangle(0, 0, text_left, height) if beside else Rectangle(0, text_top, width, height)
    colour = " ".join(f"{part / 255:.3f}" for part in bytes.fromhex(INK_COLOUR[1:]))
    lines = " ".join(f"{string(line).decode()} '" for line in caption)
    operations = [
        f"0.6 G 0.5 w 0.25 0.25 {width - 0.5:.2f} {height - 0.5:.2f} re S" if framed else "",
        f"{colour} RG {colour} rg 1 J 1 j",
        _ink(strokes, room),
        f"BT /Caption {size:.2f} Tf {_LEADING * size:.2f} TL",
        f"{text_left:.2f} {text_top + 0.25 * size:.2f} Td {lines} ET",
    ]
    fonts = {"Caption": standard_font("Helvetica")}
    return upright_drawing("\n".join(operations), box, quarter_turns, fonts)


def upright_drawing(
    operations: str, box: Rectangle, quarter_turns: int, fonts: dict[str, dict[str, str]]
) -> Stream:
    entries = {
        "Type": "XObject",
        "Subtype": "Form",
        "BBox": [0, 0, *box.shown_size(quarter_turns)],
        "Matrix": [*_UPRIGHT[quarter_turns], 0, 0],
        "Resources": {"Font": fonts},
        "Filter": "FlateDecode",
    }
    return Stream(entries, zlib.compress(operations.encode()))


def standard_font(name: str) -> dict[str, str]:
    return {"Type": "Font", "Subtype": "Type1", "BaseFont": name, "Encoding": "WinAnsiEncoding"}


def _ink(strokes: Sequence[Floats], room: Rectangle) -> str:
    """At true size if it fits."""
    curves, size_mm = lay_out(strokes, PEN_WIDTH_MM)
    width, height = room.shown_size(0)
    scale = min(_POINTS_A_MM, width / size_mm[0], height / size_mm[1])
    corner = (width - scale * size_mm[0]) / 2, room.bottom + scale * size_mm[1]
    paths = [f"{max(PEN_WIDTH_MM * scale, _THINNEST_PEN):.2f} w"]
    for curve in curves:
        first, *rest = (f"{x:.2f} {y:.2f}" for x, y in (curve * (scale, -scale) + corner).tolist())
        paths.append(f"{first} m {' l '.join(rest)} l S")
    return "\n".join(paths)
