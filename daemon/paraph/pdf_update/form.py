"""Choosing the signature field (ISO 32000-1, 12.7), where earlier signatures allow one."""

from collections.abc import Iterator
from itertools import count
from typing import Any, NamedTuple

from paraph.pdf_update.document import Document
from paraph.pdf_update.field_values import drawn_value, ticks, undrawn
from paraph.pdf_update.pages import PdfPage, Rectangle, pages_from_last, rectangle
from paraph.pdf_update.syntax import BadPdf, Ref, Stream, damaged

NEW_FIELD_SIZE = 170.0, 57.0  # points: 60 by 20 mm

_SMALLEST_FIELD = 28.0, 10.0
_MAX_NAME_LENGTH = 1000
_INHERITED = ["FT", "Ff", "V", "DA", "Q", "MaxLen", "Opt"]
_DEFAULTS = ["DA", "Q"]  # which fields take from the form
_READ_ONLY = 1
_HIDDEN = 2 | 32  # Hidden and NoView


class FormField(NamedTuple):
    """`entries` includes what it inherits."""

    name: str
    ref: Ref
    entries: dict[str, Any]
    widgets: list[Any]


class Slot(NamedTuple):
    """Where a signature goes. With no `field`, one is to be added to the page."""

    name: str
    page: PdfPage
    field: Ref | None = None
    widget: Ref | None = None
    box: Rectangle | None = None


class Form:
    """A document's fields, and what its signatures forbid."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._form = document.dictionary(document.catalog.get("AcroForm"))
        self._all = fields = list(self._fields())
        self._names = {field.name.partition(".")[0] for field in fields}
        signatures = [f for f in fields if document.resolve(f.entries.get("FT")) == "Sig"]
        self.signed = [f for f in signatures if document.dictionary(f.entries.get("V"))]
        self._empty = [f for f in signatures if not document.dictionary(f.entries.get("V"))]
        self._pages: dict[Ref, PdfPage] = {}  # by their annotations
        self._unread_pages = pages_from_last(document)
        self._certified = "DocMDP" in document.dictionary(document.catalog.get("Perms"))
        self._locks = [lock for field in self.signed for lock in self._locks_of(field) if lock]

    def slot(self, name: str) -> Slot:
        document = self._document
        if document.resolve(document.catalog.get("NeedsRendering")) == b"true":
            raise BadPdf("the PDF is a dynamic XFA form, which has no fixed pages", "flatten it")
        if any(document.integer(lock.get("P")) == 1 for lock in self._locks):
            raise BadPdf("an earlier signature in the PDF forbids any change")
        for field in self._empty:
            if name in ("", field.name):
                found = self._usable(field)
                if isinstance(found, Slot):
                    return found
                if name:
                    raise BadPdf(f"that signature field {found}")
        if any(field.name == name for field in self.signed) and name:
            raise BadPdf("that field is already signed")
        if name:
            names = ", ".join(repr(field.name[:60]) for field in self._empty[:10]) or "none"
            raise BadPdf("the PDF has no signature field of that name", f"its empty ones: {names}")
        return self._new_slot()

    def values_to_draw(self) -> dict[Ref, Stream | str]:
        """Each widget's new picture or state, if the form has left them to the viewer."""
        document = self._document
        drawn: dict[Ref, Stream | str] = {}
        if document.resolve(self._form.get("NeedAppearances")) == b"true":
            for field in self._all:
                widgets = [
                    r for r in field.widgets if isinstance(r, Ref) and document.dictionary(r)
                ]
                drawn |= ticks(document, field.entries, widgets)
                for ref in widgets:
                    if value := drawn_value(document, field.entries, document.dictionary(ref)):
                        drawn[ref] = value
        if drawn and self.signed:
            raise undrawn("it is already signed")
        return drawn

    def _new_slot(self) -> Slot:
        if self._certified:
            raise BadPdf(
                "the PDF is certified and has no empty signature field, so none may be added"
            )
        page = next(pages_from_last(self._document), None)
        if page is None or _too_small(page.box, page):
            raise BadPdf("the PDF has no last page that could hold a signature")
        return Slot(next(n for i in count(1) if (n := f"Signature{i}") not in self._names), page)

    def _usable(self, field: FormField) -> Slot | str:
        """Or else why not."""
        document = self._document
        if document.integer(field.entries.get("Ff")) & _READ_ONLY or self._is_locked(field.name):
            return "is read-only, or locked by an earlier signature"
        if document.integer(document.dictionary(field.entries.get("SV")).get("Ff")):
            return "sets conditions of its own on the signature"
        if len(field.widgets) != 1 or not isinstance(ref := field.widgets[0], Ref):
            return "is not shown in exactly one place"
        widget, page = document.dictionary(ref), self._page_showing(ref)
        box = rectangle(document, widget.get("Rect"))
        hidden = document.integer(widget.get("F")) & _HIDDEN
        if hidden or not (page and box) or _too_small(box.within(page.box), page):
            return "is hidden, or too small to show ink"
        return Slot(field.name, page, field.ref, ref, box)

    def _page_showing(self, widget: Ref) -> PdfPage | None:
        document = self._document
        while widget not in self._pages and (page := next(self._unread_pages, None)):
            annotations = document.array(document.dictionary(page.ref).get("Annots"))
            self._pages |= {each: page for each in annotations if isinstance(each, Ref)}
        return self._pages.get(widget)

    def _is_locked(self, name: str) -> bool:
        document = self._document
        for lock in document.array(self._locks):  # which counts the work
            listed = [document.text(each) for each in document.array(lock.get("Fields"))]
            named = any(f"{name}.".startswith(f"{each}.") for each in listed)
            if document.resolve(lock.get("Action")) in ("All", "Include" if named else "Exclude"):
                return True
        return False

    def _locks_of(self, field: FormField) -> Iterator[dict[str, Any]]:
        document = self._document
        yield document.dictionary(field.entries.get("Lock"))
        for each in document.array(document.dictionary(field.entries["V"]).get("Reference")):
            yield document.dictionary(document.dictionary(each).get("TransformParams"))

    def _fields(self) -> Iterator[FormField]:
        document, seen = self._document, set()
        top = document.array(self._form.get("Fields"))
        defaults = {key: self._form[key] for key in _DEFAULTS if key in self._form}
        waiting: list[tuple[Any, str, dict[str, Any]]] = [
            (ref, "", defaults) for ref in reversed(top)
        ]
        while waiting:
            ref, parent, inherited = waiting.pop()
            if not isinstance(ref, Ref) or ref in seen:
                continue
            seen.add(ref)
            entries = inherited | (own := document.dictionary(ref))
            name = ".".join(filter(None, (parent, document.text(own.get("T")))))
            if len(name) > _MAX_NAME_LENGTH:
                raise damaged("a field's name has no end")
            kids = document.array(own.get("Kids"))
            if any("T" in document.dictionary(kid) for kid in kids):
                passed = {key: entries[key] for key in _INHERITED if key in entries}
                waiting += [(kid, name, passed) for kid in reversed(kids)]
            else:
                yield FormField(name, ref, entries, kids or [ref])


def _too_small(box: Rectangle, page: PdfPage) -> bool:
    width, height = box.shown_size(page.quarter_turns)
    return width < _SMALLEST_FIELD[0] or height < _SMALLEST_FIELD[1]
