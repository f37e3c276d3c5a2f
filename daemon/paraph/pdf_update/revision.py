"""An incremental update (ISO 32000-1, 7.5.6): objects appended, with the original left as it is."""

from copy import copy
from typing import Any

from paraph.pdf_update.document import Document
from paraph.pdf_update.syntax import Ref, Stream, written


class Revision:
    """The objects that are added or changed."""

    def __init__(self, document: Document, dangling: set[int]) -> None:
        self._document, self._size, self._dangling = document, document.size, dangling
        self._objects: dict[Ref, Any] = {}

    def add(self, value: Any) -> Ref:
        self._objects[ref := self._new_ref()] = value
        return ref

    def edit(self, ref: Ref) -> Any:
        """A copy to change, which takes the object's place."""
        return self._objects.setdefault(ref, copy(self._document.resolve(ref)))

    def write(self) -> bytes:
        """In the order in which they were added, and indexed as the document's last revision is."""
        document, out, offsets = self._document, bytearray(b"\n"), {}

        def put(ref: Ref, value: Any) -> None:
            offsets[ref] = len(document.data) + len(out)
            out.extend(b"%d %d obj\n%s\nendobj\n" % (*ref, written(value)))

        for ref, value in self._objects.items():
            put(ref, value)
        kept = {
            key: value for key in ("Root", "Info", "ID") if (value := document.trailer.get(key))
        }
        trailer = kept | {"Prev": document.last_section, "Size": self._size}
        start = len(document.data) + len(out)
        if document.has_table:
            out += b"xref\n0 1\n0000000000 65535 f \n"
            for ref, offset in sorted(offsets.items()):
                out += b"%d 1\n%010d %05d n \n" % (ref.number, offset, ref.generation)
            out += b"trailer\n%s\n" % written(trailer)
        else:
            rows = sorted((offsets | {(own := self._new_ref()): start}).items())
            index = [each for ref, _ in rows for each in (ref.number, 1)]
            trailer |= {"Type": "XRef", "W": [1, 4, 4], "Index": index, "Size": self._size}
            data = b"".join(b"\1" + at.to_bytes(4) + ref.generation.to_bytes(4) for ref, at in rows)
            put(own, Stream(trailer, data))
        return bytes(out + b"startxref\n%d\n%%%%EOF\n" % start)

    def _new_ref(self) -> Ref:
        while self._size in self._dangling:
            self._size += 1
        self._size += 1
        return Ref(self._size - 1)
