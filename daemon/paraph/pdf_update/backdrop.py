"""What a field showed before it was redrawn. That must stay, or text under it would come out."""

from paraph.pdf_update.document import Document
from paraph.pdf_update.pages import Rectangle, numbers, rectangle
from paraph.pdf_update.revision import Revision
from paraph.pdf_update.syntax import Ref, Stream

_FILLS = {1: "g", 3: "rg", 4: "k"}
_IDENTITY = [1.0, 0, 0, 1, 0, 0]


def background(document: Document, widget: object, width: float, height: float) -> str:
    """The operations that paint its colour, if it has one."""
    style = document.dictionary(document.dictionary(widget).get("MK"))
    if not (fill := _FILLS.get(len(colour := numbers(document, style.get("BG"))))):
        return ""
    parts = " ".join(f"{part:.3f}" for part in colour)
    return f"q {parts} {fill} 0 0 {width:.2f} {height:.2f} re f Q"


def over_backdrop(
    document: Document, revision: Revision, widget: Ref, box: Rectangle, ink: Stream
) -> Stream:
    """The widget's own picture or colour, with `ink` on top."""
    size, entries = box.shown_size(0), document.dictionary(widget)
    picture = document.dictionary(entries.get("AP")).get("N")
    if isinstance(state := document.resolve(entries.get("AS")), str):
        picture = document.dictionary(picture).get(state, picture)
    layers: dict[str, object] = {"Ink": revision.add(ink)}
    under = background(document, widget, *size)
    if isinstance(old := document.resolve(picture), Stream):
        if old.entries.get("Subtype") != "Form":  # viewers ask that only of one that is nested
            picture = revision.add(Stream(old.entries | {"Subtype": "Form"}, old.data))
        layers["Old"], under = picture, _fitted(document, "Old", old, *size)
    form = {"Type": "XObject", "Subtype": "Form", "BBox": [0, 0, *size]}
    operations = f"{under} {_fitted(document, 'Ink', ink, *size)}"
    return Stream(form | {"Resources": {"XObject": layers}}, operations.encode())


def _fitted(document: Document, name: str, form: Stream, width: float, height: float) -> str:
    """As a viewer fits an appearance to its annotation (ISO 32000-1, 12.5.5)."""
    box = rectangle(document, form.entries.get("BBox")) or Rectangle(0, 0, 0, 0)
    matrix = numbers(document, form.entries.get("Matrix"))
    a, b, c, d, e, f = matrix if len(matrix) == len(_IDENTITY) else _IDENTITY
    corners = [(x, y) for x in (box.left, box.right) for y in (box.bottom, box.top)]
    xs, ys = [a * x + c * y + e for x, y in corners], [b * x + d * y + f for x, y in corners]
    if min(xs) == max(xs) or min(ys) == max(ys):
        return ""
    across, up = width / (max(xs) - min(xs)), height / (max(ys) - min(ys))
    return f"q {across:f} 0 0 {up:f} {-min(xs) * across:f} {-min(ys) * up:f} cm /{name} Do Q"
