"""PDF's objects (ISO 32000-1, 7.3). What is not edited is written back as it was read."""

import re
from typing import Any, NamedTuple

from paraph.errors import InputError

MAX_DEPTH = 64

_MAX_STEPS = 1_000_000  # a step is about a word; 200 pages from Chromium take 9,000
_BYTES_A_STEP = 64
_MAX_NAME_BYTES = 4096  # the standard has 127

_END = rb"(?![^\0\s()<>\[\]{}/%])"
_TOKEN = re.compile(
    rb"(?:[\0\s]|%[^\r\n]*+)*+(?:"
    rb"/(?P<name>[^\0\s()<>\[\]{}/%]*+)"
    rb"|(?P<ref>\d{1,10}[\0\s]++\d{1,5})[\0\s]++R" + _END + rb"|"
    rb"(?P<integer>[-+]?\d{1,18})" + _END + rb"|"
    rb"(?P<mark><<|>>|[\[\](])"
    rb"|(?P<word><[\0\s0-9a-fA-F]*+>|(?:[-+]?(?:\d{1,64}+\.?\d{0,64}+|\.\d{1,64}+)|true|false|null)"
    + _END
    + b"))"
)
_IN_STRING = re.compile(rb"\\.|[()]", re.S)
_ESCAPE = re.compile(rb"\\([0-7]{1,3}|\r\n|.)", re.S)
# Where it differs from Latin-1 (annex D.2).
_PDF_DOC_ENCODING = dict(enumerate("˘ˇˆ˙˝˛˚˜", 0x18)) | dict(
    enumerate("•†‡…—–ƒ⁄‹›−‰„“”‘’‚™ﬁﬂŁŒŠŸŽıłœšž\ufffd€", 0x80)
)
_ESCAPED = {b"n": b"\n", b"r": b"\r", b"t": b"\t", b"b": b"\b", b"f": b"\f"}


class BadPdf(InputError, reason="bad-pdf"):
    """The PDF is damaged, encrypted, too large, or has no place for a signature."""


def damaged(fault: str) -> BadPdf:
    return BadPdf(f"the PDF is damaged: {fault}", "make it again")


class Ref(NamedTuple):
    """A reference to an indirect object."""

    number: int
    generation: int = 0


class Stream(NamedTuple):
    """Its data is as stored, not decoded."""

    entries: dict[str, Any]
    data: bytes


class Parser:
    """Reads a name as `str`, null as None, and a string, real or boolean as its own bytes."""

    def __init__(self) -> None:
        self._steps = 0

    def parse(self, data: bytes, at: int, depth: int = 0) -> tuple[Any, int]:
        """The object at `at`, and where it ends."""
        value, at = self._next(data, at, depth)
        if isinstance(value, _Closing):
            raise damaged("a bracket closes nothing")
        return value, at

    def _next(self, data: bytes, at: int, depth: int) -> tuple[Any, int]:
        if not (token := _TOKEN.match(data, at)):
            raise damaged("an object cannot be read")
        self.spend(on_bytes=token.end() - at)
        kind, at = token.lastgroup or "", token.end()
        text = token[kind]
        if kind == "name":
            if len(text) > _MAX_NAME_BYTES:
                raise damaged("a name has no end")
            plain = re.sub(rb"#([0-9a-fA-F]{2})", lambda code: bytes([int(code[1], 16)]), text)
            return plain.decode("latin-1"), at
        if kind == "ref":
            return Ref(*map(int, text.replace(b"\0", b" ").split())), at
        if kind == "integer":
            return int(text), at
        if kind == "word":
            return None if text == b"null" else text, at
        if text == b"(":
            return self._string(data, at - 1)
        if text in (b"]", b">>"):
            return _Closing(text), at
        return self._container(data, at, depth + 1, is_array=text == b"[")

    def _container(self, data: bytes, at: int, depth: int, *, is_array: bool) -> tuple[Any, int]:
        if depth > MAX_DEPTH:
            raise BadPdf(f"the PDF's objects are nested over {MAX_DEPTH} deep")
        items = []
        while True:
            item, at = self._next(data, at, depth)
            if isinstance(item, _Closing):
                break
            items.append(item)
        if is_array and item == b"]":
            return items, at
        keys = items[::2]
        if is_array or item != b">>" or len(items) % 2 or not all(type(k) is str for k in keys):
            raise damaged("an array or dictionary is malformed")
        return dict(zip(keys, items[1::2], strict=True)), at

    def _string(self, data: bytes, start: int) -> tuple[bytes, int]:
        depth = 0
        for found in _IN_STRING.finditer(data, start):
            self.spend()
            depth += (found[0] == b"(") - (found[0] == b")")
            if not depth:
                self.spend(on_bytes=found.end() - start)
                return data[start : found.end()], found.end()
        raise damaged("a string never ends")

    def spend(self, steps: int = 1, *, on_bytes: int = 0) -> None:
        """Objects can share or overlap their parts, so a small file can ask for endless work."""
        self._steps += steps + on_bytes // _BYTES_A_STEP
        if self._steps > _MAX_STEPS:
            raise BadPdf("the PDF's structure is too intricate to read", "print it to a new PDF")


class _Closing(bytes):
    """The end of an array or dictionary."""


def written(value: Any) -> bytes:
    match value:
        case None:
            return b"null"
        case bytes():
            return value
        case str():
            name = value.encode("latin-1")
            return b"/" + re.sub(rb"[^\w.+-]", lambda odd: b"#%02X" % ord(odd[0]), name)
        case int():
            return b"%d" % value
        case float():
            return b"%.3f" % value
        case Ref():
            return b"%d %d R" % value
        case Stream(entries, data):
            return b"%s\nstream\n%s\nendstream" % (written(entries | {"Length": len(data)}), data)
        case list():
            return b"[%s]" % b" ".join(map(written, value))
    return b"<<%s>>" % b" ".join(written(each) for pair in value.items() for each in pair)


def string(content: str | bytes) -> bytes:
    """In hex, so that nothing in it can be taken for syntax."""
    if isinstance(content, str):
        content = content.encode() if content.isascii() else f"\ufeff{content}".encode("utf-16-be")
    return b"<%s>" % content.hex().encode()


def text_of(value: bytes) -> str:
    """Of a text string; anything else has none."""
    if value[:1] not in (b"(", b"<"):
        return ""
    if value[:1] == b"<":
        digits = re.sub(rb"[^0-9a-fA-F]", b"", value).decode()
        content = bytes.fromhex(digits + "0" * (len(digits) % 2))
    else:
        content = _ESCAPE.sub(_unescaped, value[1:-1])
    if content.startswith(b"\xfe\xff"):
        return content.decode("utf-16", "replace")
    if content.startswith(b"\xef\xbb\xbf"):
        return content.decode("utf-8-sig", "replace")
    return content.decode("latin-1").translate(_PDF_DOC_ENCODING)


def _unescaped(escape: re.Match[bytes]) -> bytes:
    code = escape[1]
    if code[:1] in b"01234567":
        return bytes([int(code, 8) & 255])
    return b"" if code[:1] in b"\r\n" else _ESCAPED.get(code, code)
