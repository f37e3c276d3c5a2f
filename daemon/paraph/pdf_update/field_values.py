"""Drawing the values of a form that leaves this to the viewer, as LibreOffice's do.

While a form says NeedAppearances, viewers drop a signature's ink. Merely unsaying it would drop the
values instead, so each is first set in Courier, whose fit needs no table of widths.
"""

import re
import textwrap
from typing import Any

from paraph.pdf_update.appearance import standard_font, upright_drawing
from paraph.pdf_update.backdrop import background
from paraph.pdf_update.document import Document
from paraph.pdf_update.pages import rectangle
from paraph.pdf_update.syntax import BadPdf, Ref, Stream, string

_MULTILINE, _PASSWORD, _COMB = 1 << 12, 1 << 13, 1 << 24
_ADVANCE, _LEADING, _PADDING = 0.6, 1.1, 2.0
_USUAL_SIZE, _SMALLEST_SIZE, _LARGEST_SIZE = 10, 4, 72
_MAX_VALUE_LENGTH = 10_000
_SIZE = re.compile(r"(\d{1,3})(?:\.\d{0,9})? Tf")
_COLOUR = re.compile(r"(?:\d?\.?\d{1,9} )(?:g|(?:\d?\.?\d{1,9} ){2}rg)\b")


def undrawn(fault: str) -> BadPdf:
    return BadPdf(
        f"the PDF's form leaves it to each viewer to draw its values, and {fault}",
        "flatten it, or have its maker write the fields' appearances",
    )


def drawn_value(document: Document, field: dict[str, Any], widget: dict[str, Any]) -> Stream | None:
    """None if the widget can stay as it is."""
    kind, box = document.resolve(field.get("FT")), rectangle(document, widget.get("Rect"))
    text = _value(document, field) if kind in ("Tx", "Ch") else None
    if text is None or not (text or "AP" in widget) or not box or 0 in box.shown_size(0):
        return None
    style = document.dictionary(widget.get("MK"))
    turns = document.integer(style.get("R")) // 90 % 4
    width, height = box.shown_size(turns)
    border = f"0.5 0.5 {width - 1:.2f} {height - 1:.2f} re S" * bool(
        document.array(style.get("BC"))
    )
    document.spend(len(field) + len(widget))
    lettering = _lettering(document, field | widget, text, width, height) if text else ""
    operations = f"{background(document, widget, width, height)} {border} /Tx BMC {lettering} EMC"
    return upright_drawing(operations, box, turns, {"Value": standard_font("Courier")})


def ticks(document: Document, field: dict[str, Any], widgets: list[Ref]) -> dict[Ref, str]:
    """For a box or a set of radio buttons: the widgets that are not in the state of its value."""
    value = document.resolve(field.get("V"))
    if document.resolve(field.get("FT")) != "Btn" or value is None:
        return {}
    value = value if isinstance(value, str) else document.text(value) or "Off"
    pictures = (document.dictionary(document.dictionary(ref).get("AP")).get("N") for ref in widgets)
    states = [document.array([*document.dictionary(each)]) for each in pictures]
    if value != "Off" and not any(value in each for each in states):
        # LibreOffice calls the value Yes, whatever it calls the picture.
        others = [state for each in states for state in each if state != "Off"]
        if len(others) != 1:
            raise undrawn("a ticked box has no picture")
        [value] = others
    due = {
        ref: value if value in each else "Off" for ref, each in zip(widgets, states, strict=True)
    }
    return {ref: state for ref, state in due.items() if document.dictionary(ref).get("AS") != state}


def _value(document: Document, field: dict[str, Any]) -> str:
    if isinstance(document.resolve(field.get("V")), Stream):
        raise undrawn("one is too long")
    options = (document.array(each) for each in document.array(field.get("Opt")))
    shown = {document.text(pair[0]): document.text(pair[1]) for pair in options if len(pair) == 2}
    chosen = map(document.text, document.array(field.get("V")) or [field.get("V")])
    parts = [shown.get(each, each) for each in chosen]
    if sum(map(len, parts)) > _MAX_VALUE_LENGTH:
        raise undrawn("one is too long")
    text = ", ".join(parts)
    return "*" * len(text) if document.integer(field.get("Ff")) & _PASSWORD else text


def _lettering(
    document: Document, field: dict[str, Any], text: str, width: float, height: float
) -> str:
    flags, asked = document.integer(field.get("Ff")), document.text(field.get("DA"))
    cells = document.integer(field.get("MaxLen")) if flags & _COMB else 0
    largest = (found := _SIZE.search(asked)) and int(found[1])
    wraps = bool(flags & _MULTILINE)
    size, lines = _fit(document, text, largest or _USUAL_SIZE, width, height, wraps=wraps)
    advance = width / cells if cells >= len(text) else _ADVANCE * size
    top = height - _PADDING / 2 if flags & _MULTILINE else (height + size) / 2
    colour = found[0] if (found := _COLOUR.search(asked)) else "0 g"
    operations = [f"BT {colour} /Value {size} Tf {advance - _ADVANCE * size:.2f} Tc"]
    for row, line in enumerate(lines):
        spare = width - 2 * _PADDING - advance * len(line)
        left = _PADDING + spare * (document.integer(field.get("Q")) % 3) / 2
        left = (advance - _ADVANCE * size) / 2 if cells >= len(text) else left
        try:
            letters = string(line.encode("cp1252")).decode()
        except UnicodeEncodeError:
            raise undrawn("one is not in a Western European alphabet") from None
        baseline = top - size * (0.8 + _LEADING * row)
        operations.append(f"1 0 0 1 {left:.2f} {baseline:.2f} Tm {letters} Tj")
    return " ".join([*operations, "ET"])


def _fit(
    document: Document, text: str, largest: int, width: float, height: float, *, wraps: bool
) -> tuple[int, list[str]]:
    paragraphs = text.splitlines() if wraps else [" ".join(text.splitlines())]
    for size in range(min(largest, _LARGEST_SIZE), min(largest, _SMALLEST_SIZE) - 1, -1):
        columns = int((width - 2 * _PADDING) / (_ADVANCE * size))
        rows = int(height / (_LEADING * size)) if wraps else size <= height
        if columns > 0 and sum(map(len, paragraphs)) <= columns * rows:
            document.spend(len(text))
            lines = [line for each in paragraphs for line in textwrap.wrap(each, columns) or [""]]
            if len(lines) <= rows:
                return size, lines
    raise undrawn("one does not fit its box")
