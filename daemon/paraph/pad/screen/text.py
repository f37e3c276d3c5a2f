"""Setting text so that all of it is seen, or refusing it."""

import re
import unicodedata
from functools import cache, lru_cache
from pathlib import Path

from PIL import ImageFont

from paraph.pad.errors import CannotDisplay

MAX_CHARACTERS = 4000

_FONT = Path(__file__).with_name("DejaVuSans.ttf")
# A line may end after a space, but not inside an amount such as "1 250,00 €".
_BREAK = re.compile(r"(?<=\D )(?=\S)|(?<=\d )(?=[^\s\d€$£¥₽₴%])")


@cache
def font(size: int) -> ImageFont.FreeTypeFont:
    # The basic layout is the same on every machine; Raqm is not always there.
    return ImageFont.truetype(_FONT, size, layout_engine=ImageFont.Layout.BASIC)


def line_height(size: int) -> int:
    return sum(font(size).getmetrics())


def displayable(text: str) -> str:
    """The text as it will be drawn. The error names a character, never the text."""
    if len(text) > MAX_CHARACTERS:
        raise CannotDisplay(f"the text is over {MAX_CHARACTERS:,} characters long", "shorten it")
    text = unicodedata.normalize("NFC", text).replace("\r\n", "\n")
    for character in dict.fromkeys(text.replace("\n", "")):
        if fault := _fault(character):
            raise CannotDisplay(f"U+{ord(character):04X} {fault}", "remove or replace it")
    return text.strip()


def wrap(text: str, size: int, width: int) -> list[str]:
    lines = []
    for paragraph in text.split("\n"):
        line = ""
        for word in _BREAK.split(paragraph):
            if line and _width((line + word).rstrip(), size) > width:
                lines.append(line.rstrip())
                line = ""
            if _width(word.rstrip(), size) <= width:
                line += word
                continue
            for character in word:
                if _width(line + character, size) > width:
                    lines.append(line)
                    line = ""
                line += character
        lines.append(line.rstrip())
    return lines


def _width(text: str, size: int) -> float:
    return sum(_advance(character, size) for character in text)


@lru_cache(maxsize=4096)
def _advance(character: str, size: int) -> float:
    return font(size).getlength(character, mode="1")


@lru_cache(maxsize=4096)
def _fault(character: str) -> str | None:
    category = unicodedata.category(character)
    if category[0] == "C" or category in ("Zl", "Zp"):
        return "is a control or formatting character"
    if unicodedata.bidirectional(character) in ("R", "AL", "AN"):
        return "is written right to left, which the pad cannot do"
    if category[0] == "M":
        return "is a combining mark with no composed form"
    shape = _shape(character)
    if shape == _shape("\uffff") or not (any(shape) or category == "Zs"):
        return "is not in the pad's font"
    return None


def _shape(character: str) -> bytes:
    return bytes(font(24).getmask(character))
