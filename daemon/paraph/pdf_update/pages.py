"""A PDF's pages, and places on them as they are shown."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from paraph.pdf_update.document import Document
from paraph.pdf_update.syntax import Ref, damaged

_INHERITED = ("MediaBox", "CropBox", "Rotate")
_MAX_COORDINATE = 1e6


class Rectangle(NamedTuple):
    """In points, in the page's own coordinates."""

    left: float
    bottom: float
    right: float
    top: float

    def shown_size(self, quarter_turns: int) -> tuple[float, float]:
        width, height = self.right - self.left, self.top - self.bottom
        return (height, width) if quarter_turns % 2 else (width, height)

    def within(self, other: "Rectangle") -> "Rectangle":
        return Rectangle(*map(max, self[:2], other[:2]), *map(min, self[2:], other[2:]))


class PdfPage(NamedTuple):
    """`quarter_turns` is how far clockwise a viewer turns it."""

    ref: Ref
    box: Rectangle
    quarter_turns: int

    def place(self, across: float, up: float, width: float, height: float) -> Rectangle:
        """As shown, at these fractions of the room that the page leaves around it."""
        box, turns = self.box, self.quarter_turns
        x, y = ((across, up), (1 - up, across), (1 - across, 1 - up), (up, 1 - across))[turns]
        width, height = (height, width) if turns % 2 else (width, height)
        left = box.left + x * (box.right - box.left - width)
        bottom = box.bottom + y * (box.top - box.bottom - height)
        return Rectangle(left, bottom, left + width, bottom + height).within(box)


def pages_from_last(document: Document) -> Iterator[PdfPage]:
    waiting: list[tuple[Any, dict[str, Any]]] = [(document.catalog["Pages"], {})]
    seen = set()
    while waiting:
        ref, inherited = waiting.pop()
        if not isinstance(ref, Ref) or ref in seen or not (node := document.dictionary(ref)):
            raise damaged("its tree of pages is broken")
        seen.add(ref)
        inherited = inherited | {key: node[key] for key in _INHERITED if key in node}
        if "Kids" in node:
            waiting += [(kid, inherited) for kid in document.array(node["Kids"])]
            continue
        if not (media := rectangle(document, inherited.get("MediaBox"))):
            raise damaged("a page has no size")
        box = media.within(rectangle(document, inherited.get("CropBox")) or media)
        yield PdfPage(ref, box, document.integer(inherited.get("Rotate")) // 90 % 4)


def rectangle(document: Document, value: Any) -> Rectangle | None:
    if len(corners := numbers(document, value)) != 4:
        return None
    x1, y1, x2, y2 = corners
    return Rectangle(min(x1, x2), min(y1, y2), max(x1, x2), max(y1, y2))


def numbers(document: Document, value: Any) -> list[float]:
    """Empty unless it is an array of nothing else, each of a size that a page could need."""
    items = [*map(document.resolve, document.array(value))]
    if not all(map(_is_number, items)):
        return []
    found = [*map(float, items)]
    return found if all(abs(n) <= _MAX_COORDINATE for n in found) else []


def _is_number(value: Any) -> bool:
    return value[0] in b"+-.0123456789" if type(value) is bytes else type(value) in (int, float)
