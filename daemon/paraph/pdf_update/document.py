"""Finding a PDF's objects (ISO 32000-1, 7.5). It repairs nothing: viewers differ in that."""

import re
import zlib
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

from PIL import Image

from paraph.pdf_update.syntax import MAX_DEPTH, BadPdf, Parser, Ref, Stream, damaged, text_of

MAX_PDF_BYTES = 15 << 20  # with its request, within a gRPC message
MAX_OBJECTS = 200_000
MAX_REVISIONS = 200

_MAX_NUMBER = 8_000_000  # of an object; viewers stop at 2**23
_MAX_INFLATED_BYTES = 32 << 20  # of cross-references and packed objects together
_TAIL = re.compile(rb"startxref\s+(\d{1,10})\s+%%EOF[\0\s]*\Z")
_OBJECT = re.compile(rb"\s{0,64}(\d{1,10})\s{1,64}(\d{1,5})\s{1,64}obj")
_TABLE = re.compile(rb"\s{0,1024}xref")
_SUBSECTION = re.compile(rb"\s{0,1024}(\d{1,10}) {1,64}(\d{1,10})\s")
_ROW = re.compile(rb"\s{0,64}(\d{10}) (\d{5}) ([nf])")
_TRAILER = re.compile(rb"\s{0,1024}trailer")
_STREAM = re.compile(rb"\s{0,1024}stream\r?\n?")
_END_OF_STREAM = re.compile(rb"\s{0,1024}endstream")
# A reference, or what could be one with a comment inside.
_MENTION = re.compile(rb"(\d(?<!\d\d)\d*+)[\0\s]*+(?:%|[-+]?\d++[\0\s]*+[%R])")
_FREE, _AT_OFFSET, _PACKED = range(3)


class _Entry(NamedTuple):
    kind: int
    place: int  # an offset, or the number of the stream that it is packed in
    generation: int


class Document:
    """The latest revision of a PDF. Objects are parsed when they are asked for."""

    def __init__(self, data: bytes) -> None:
        if len(data) > MAX_PDF_BYTES:
            raise BadPdf(f"the PDF is over {MAX_PDF_BYTES >> 20} MiB", "make its pictures smaller")
        if not data.startswith(b"%PDF-"):
            raise BadPdf("this is not a PDF")
        if not (tail := _TAIL.search(data[-2048:])):
            raise damaged("it is cut short, or has something after its end")
        self.data, self.last_section = data, int(tail[1])
        self.has_table = bool(_TABLE.match(data, self.last_section))
        self._parser, self._inflated, self._rows = Parser(), 0, 0
        self._entries: dict[int, _Entry] = {}
        self._objects: dict[int, Any] = {}
        self._packs: dict[int, tuple[bytes, dict[int, int]]] = {}
        self._opening: set[int] = set()
        self.trailer = self._read_sections()
        if "Encrypt" in self.trailer:
            raise BadPdf("the PDF is encrypted", "save it without a password or restrictions")
        for number, entry in self._entries.items():
            if entry.kind == _AT_OFFSET and self._header(entry.place)[0] != number:
                raise damaged(f"object {number} is not where its index says")
        self.size = max(self.integer(self.trailer.get("Size")), max(self._entries, default=0) + 1)
        if self.size > _MAX_NUMBER:
            raise damaged("it claims more objects than a viewer can hold")
        self.spend = self._parser.spend
        self.catalog = self.dictionary(self.trailer.get("Root"))
        if not (isinstance(self.trailer.get("Root"), Ref) and "Pages" in self.catalog):
            raise damaged("it has no catalogue of pages")

    def resolve(self, value: Any) -> Any:
        if not isinstance(value, Ref):
            return value
        entry = self._entries.get(number := value.number)
        if entry is None or entry.kind == _FREE or entry.generation != value.generation:
            return None
        if number not in self._objects:
            if number in self._opening or len(self._opening) > MAX_DEPTH // 8:
                raise damaged("an object is needed in order to read itself")
            self._opening.add(number)
            if entry.kind == _PACKED:
                self._objects[number] = self._unpacked(entry.place, number)
            else:
                self._objects[number] = self._object_at(entry.place)
            self._opening.remove(number)
        return self._objects[number]

    def dictionary(self, value: Any) -> dict[str, Any]:
        """Empty if it is anything else, as are the next three."""
        return found if isinstance(found := self.resolve(value), dict) else {}

    def array(self, value: Any) -> list[Any]:
        items = found if isinstance(found := self.resolve(value), list) else []
        self._parser.spend(len(items))
        return items

    def text(self, value: Any) -> str:
        stored = found if isinstance(found := self.resolve(value), bytes) else b""
        self._parser.spend(len(stored) // 8)
        return text_of(stored)

    def integer(self, value: Any) -> int:
        return found if isinstance(found := self.resolve(value), int) else 0

    def streams(self) -> Iterator[Stream]:
        places = sorted(e.place for e in self._entries.values() if e.kind == _AT_OFFSET)
        for start, end in zip(places, [*places[1:], len(self.data)], strict=True):
            if self.data.find(b"stream", start, end) >= 0 and isinstance(
                found := self._object_at(start), Stream
            ):
                yield found

    def dangling(self) -> set[int]:
        """Numbers past the last object that it may refer to. A new object must not get one."""
        packs = {entry.place for entry in self._entries.values() if entry.kind == _PACKED}
        found = set()
        for data in (self.data, *(self._pack(number)[0] for number in packs)):
            for count, mention in enumerate(_MENTION.finditer(data)):
                self.spend(count % 8 == 0)  # each is far less work than parsing a word
                if self.size <= (number := int(mention[1][-10:])) < self.size + 10 * MAX_OBJECTS:
                    found.add(number)
        return found

    def filters(self, stream: Stream) -> list[Any]:
        named = self.resolve(stream.entries.get("Filter")) or []
        return named if isinstance(named, list) else [named]

    def _read_sections(self) -> dict[str, Any]:
        """Newest first, so the first entry found for an object stands."""
        trailers: list[dict[str, Any]] = []
        at: Any = self.last_section
        while at is not None:
            if len(trailers) == MAX_REVISIONS:
                raise BadPdf(f"the PDF has over {MAX_REVISIONS} revisions, or they form a loop")
            if not isinstance(at, int) or not 0 < at < len(self.data):
                raise damaged("its index lies outside it")
            entries: dict[int, _Entry] = {}
            table = _TABLE.match(self.data, at)
            trailer = self._table(table.end(), entries) if table else self._index(at, entries)
            if table and isinstance(hidden := trailer.get("XRefStm"), int):
                in_use = {n: entry for n, entry in entries.items() if entry.kind != _FREE}
                self._index(hidden, entries)
                entries |= in_use
            self._entries = entries | self._entries
            trailers.append(trailer)
            at = trailer.get("Prev") or None
        return trailers[0]

    def _table(self, at: int, entries: dict[int, _Entry]) -> dict[str, Any]:
        while subsection := _SUBSECTION.match(self.data, at):
            at = subsection.end()
            for number in self._numbers(int(subsection[1]), int(subsection[2])):
                if not (row := _ROW.match(self.data, at)):
                    raise damaged("its index cannot be read")
                at, offset = row.end(), int(row[1])
                kind = _AT_OFFSET if row[3] == b"n" and offset else _FREE
                entries[number] = _Entry(kind, offset, int(row[2]))
        if not (trailer := _TRAILER.match(self.data, at)):
            raise damaged("its index cannot be read")
        return self.dictionary(self._parser.parse(self.data, trailer.end())[0])

    def _index(self, at: int, entries: dict[int, _Entry]) -> dict[str, Any]:
        stream = self._object_at(at)
        if not isinstance(stream, Stream):
            raise damaged("its index cannot be read")
        data, at = self._decoded(stream), 0
        widths = [*map(self.integer, self.array(stream.entries.get("W")))]
        spans = self.array(stream.entries.get("Index")) or [0, stream.entries.get("Size")]
        if len(widths) != 3 or len(spans) % 2 or not all(0 <= width <= 8 for width in widths):
            raise damaged("its index cannot be read")
        one, two, whole = widths[0], widths[0] + widths[1], sum(widths)
        for first, count in zip(spans[::2], spans[1::2], strict=True):
            for number in self._numbers(self.integer(first), self.integer(count)):
                row, at = data[at : at + whole], at + whole
                kind = int.from_bytes(row[:one]) if one else _AT_OFFSET
                generation = int.from_bytes(row[two:]) if kind == _AT_OFFSET else 0
                kind = kind if kind in (_AT_OFFSET, _PACKED) else _FREE
                entries[number] = _Entry(kind, int.from_bytes(row[one:two]), generation)
        if at > len(data):
            raise damaged("its index is cut short")
        return stream.entries

    def _numbers(self, first: int, count: int) -> range:
        self._rows += max(count, 1)
        if self._rows > MAX_OBJECTS:
            raise BadPdf(f"the PDF has over {MAX_OBJECTS:,} objects")
        return range(first, first + count)

    def _header(self, at: int) -> tuple[int, int]:
        if not (0 <= at < len(self.data) and (found := _OBJECT.match(self.data, at))):
            raise damaged("an object is not where its index says")
        return int(found[1]), found.end()

    def _object_at(self, at: int) -> Any:
        value, at = self._parser.parse(self.data, self._header(at)[1])
        if not (isinstance(value, dict) and (opening := _STREAM.match(self.data, at))):
            return value
        end = opening.end() + max(self.integer(value.get("Length")), 0)
        if not _END_OF_STREAM.match(self.data, end):
            raise damaged("a stream is not as long as it says")
        self._parser.spend(on_bytes=end - at)
        return Stream(value, self.data[opening.end() : end])

    def _unpacked(self, pack: int, number: int) -> Any:
        data, offsets = self._pack(pack)
        if number not in offsets:
            raise damaged(f"object {number} is missing")
        return self._parser.parse(data, offsets[number])[0]

    def _pack(self, pack: int) -> tuple[bytes, dict[int, int]]:
        if pack not in self._packs:
            if not isinstance(stream := self.resolve(Ref(pack)), Stream):
                raise damaged(f"object {pack} is missing")
            data, first = self._decoded(stream), self.integer(stream.entries.get("First"))
            found = islice(re.finditer(rb"(\d{1,10})\s{1,64}(\d{1,10})", data[:first]), MAX_OBJECTS)
            self._packs[pack] = data, {int(pair[1]): first + int(pair[2]) for pair in found}
            self._parser.spend(len(self._packs[pack][1]))
        return self._packs[pack]

    def _decoded(self, stream: Stream) -> bytes:
        filters, data = self.filters(stream), stream.data
        if filters not in ([], ["FlateDecode"]):
            raise BadPdf("the PDF's index is compressed in an unusual way", "save it again")
        given = stream.entries.get("DecodeParms")
        options = self.dictionary(next(iter(self.array(given)), given))
        try:
            if filters:
                data = zlib.decompressobj().decompress(data, _MAX_INFLATED_BYTES + 1)
            self._inflated += len(data)
            if self._inflated > _MAX_INFLATED_BYTES:
                raise BadPdf(f"the PDF's objects inflate to over {_MAX_INFLATED_BYTES >> 20} MiB")
            if self.integer(options.get("Predictor")) < 10:
                return data
            columns = max(self.integer(options.get("Columns")), 1)
            size = columns, len(data) // (columns + 1)
            return Image.frombytes("L", size, stream.data, "zip", "L").tobytes()  # PNG's filters
        except BadPdf:
            raise
        except (zlib.error, ValueError, OverflowError, MemoryError):
            raise damaged("a compressed part cannot be read") from None
