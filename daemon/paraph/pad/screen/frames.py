"""The screens, drawn in black and white: the cheapest thing to send to any pad."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from paraph.pad.errors import CannotDisplay
from paraph.pad.languages import shipped_labels
from paraph.pad.prompt import Labels, Outcome, Prompt
from paraph.pad.screen.layout import Box, Layout
from paraph.pad.screen.text import displayable, font, line_height, wrap
from paraph.portable.capture import CANCEL, CLEAR, OK

MAX_PAGES = 20

_BLACK, _WHITE = 0, 1
_SMALLEST_LABEL = 9
_SYMBOLS = {Outcome.ACCEPTED: "✓", Outcome.ENROLLED: "✓", Outcome.TRY_AGAIN: "↻"}


class Frame(NamedTuple):
    """Rows from the top, each padded to a byte; the leftmost pixel is the top bit, 1 is white."""

    width: int
    height: int
    bits: bytes


class Screen:
    """Draws the frames for a screen of one size, in one set of labels."""

    def __init__(self, size: tuple[int, int], labels: Labels, language: str = "") -> None:
        self.layout = layout = Layout(*size)
        self._labels, self._language = labels.over(shipped_labels(language)), language
        # Stacked accents rise up to three pixels above a small line.
        inside = layout.ink.inset(layout.margin, max(3, layout.margin // 2))
        self._caption = inside._replace(top=inside.bottom - line_height(layout.small_size))
        self._body = inside._replace(bottom=self._caption.top)
        header = max(inside.height * 2 // 5, 2 * line_height(layout.small_size))
        self._header = inside._replace(bottom=inside.top + header)

        self.prompt = lru_cache(maxsize=8)(self._prompt)
        self.resting = lru_cache(maxsize=None)(self._resting)
        self._with_buttons = lru_cache(maxsize=None)(self._draw_buttons)

    def _prompt(self, prompt: Prompt) -> tuple[list[Frame], bool]:
        """Any pages to read, then the one to sign on; and whether they hold the text."""
        try:
            text = displayable(prompt.text)
            sizes = range(self.layout.text_size, self.layout.small_size - 1, -2)
            if not text or (size := _largest(text, self._header, sizes)) is not None:
                return [self._signing(prompt, text, size if text else None)], bool(text)
            pages = self._pages(text)
        except CannotDisplay as error:
            if prompt.require_display or not prompt.allow_undisplayed:
                raise CannotDisplay(f"the pad cannot show the text: {error}") from error
            return [self._signing(prompt, self._labels.not_shown)], False
        return [*pages, self._signing(prompt, self._labels.agree)], True

    def _resting(self, outcome: Outcome | None) -> Frame:
        if outcome is None:
            return self.notice(self._labels.idle)
        return self.notice(getattr(self._labels, outcome.value), _SYMBOLS.get(outcome))

    def notice(self, label: str, symbol: str | None = None) -> Frame:
        image = self._blank()
        box = self.layout.whole.inset(self.layout.margin, self.layout.margin)
        size = self.layout.text_size * 3 // 2
        if symbol:
            middle = box.top + box.height // 2
            _label(image, symbol, box._replace(top=box.height // 8, bottom=middle), 3 * size)
            box = box._replace(top=middle, bottom=box.bottom - box.height // 8)
        _label(image, label, box, size)
        return _frame(image)

    def check_labels(self) -> None:
        """Draw each one, so that a label too long is found now and not in front of a customer."""
        for outcome in (None, *Outcome):
            self.resting(outcome)
        self._pages("\n" * (self._body.height // line_height(self.layout.small_size)))
        self._signing(Prompt(), self._labels.not_shown)
        self._signing(Prompt(sample=10, samples=10, again=True), self._labels.agree)

    def _signing(self, prompt: Prompt, heading: str, size: int | None = None) -> Frame:
        labels, caption = self._labels, self._caption
        image = self._with_buttons(labels.clear, labels.ok).copy()
        if size:
            _write(image, wrap(heading, size, self._header.width), self._header, size)
        elif heading:
            _label(image, heading, self._header, self.layout.text_size)
        thickness = max(1, self.layout.margin // 6)
        line = caption.top - thickness
        image.paste(_BLACK, (caption.left, line - thickness, caption.right, line))
        words = labels.sign_again if prompt.again else labels.sign
        if prompt.sample and prompt.samples:
            progress = _counted(labels.sample, prompt.sample, prompt.samples)
            words = f"{progress} · {words}" if prompt.again else progress
        _label(image, words, caption, self.layout.small_size)
        return _frame(image)

    def _pages(self, text: str) -> list[Frame]:
        size = (self.layout.text_size + self.layout.small_size) // 2
        lines = wrap(text, size, self._body.width)
        count = self._body.height // line_height(size)
        starts = range(0, len(lines), count)
        if len(starts) > MAX_PAGES:
            raise CannotDisplay(f"it needs {len(starts)} pages, over {MAX_PAGES}", "shorten it")
        pages = []
        for number, start in enumerate(starts, 1):
            image = self._with_buttons(self._labels.back if start else "", self._labels.next).copy()
            _write(image, lines[start : start + count], self._body, size)
            position = _counted(self._labels.page, number, len(starts))
            _label(image, position, self._caption, self.layout.small_size)
            pages.append(_frame(image))
        return pages

    def _draw_buttons(self, middle: str, last: str) -> Image.Image:
        image, margin = self._blank(), self.layout.margin
        for event, label in ((CANCEL, self._labels.cancel), (CLEAR, middle), (OK, last)):
            if not label:
                continue
            # Drawn smaller than it answers, to forgive a tap on its edge.
            box = self.layout.buttons[event].inset(margin * 2 // 3, margin * 2 // 3)
            face, lettering = (_BLACK, _WHITE) if event == OK else (_WHITE, _BLACK)
            ImageDraw.Draw(image).rounded_rectangle(box, margin, face, _BLACK, max(1, margin // 6))
            _label(image, label, box.inset(2, 1), self.layout.text_size, lettering)
        return image

    def _blank(self) -> Image.Image:
        return Image.new("1", self.layout.whole[2:], _WHITE)


def _counted(label: str, number: int, total: int) -> str:
    return label.replace("{n}", str(number)).replace("{total}", str(total))


def _largest(text: str, box: Box, sizes: range) -> int | None:
    for size in sizes:
        if len(wrap(text, size, box.width)) * line_height(size) <= box.height:
            return size
    return None


def _write(image: Image.Image, lines: list[str], box: Box, size: int) -> None:
    draw = ImageDraw.Draw(image)
    for row, line in enumerate(lines):
        draw.text((box.left, box.top + row * line_height(size)), line, _BLACK, font(size))


def _label(image: Image.Image, label: str, box: Box, largest: int, colour: int = _BLACK) -> None:
    """Centred, and shrunk until it fits with no word broken."""
    text = displayable(label)
    for size in range(min(largest, box.height), _SMALLEST_LABEL - 1, -1):
        lines, height = wrap(text, size, box.width), line_height(size)
        if len(lines) * height <= box.height and " ".join(lines).split() == text.split():
            top = box.top + (box.height - len(lines) * height) // 2
            for row, line in enumerate(lines):
                place = (box.left + box.width // 2, top + row * height)
                ImageDraw.Draw(image).text(place, line, colour, font(size), anchor="ma")
            return
    raise CannotDisplay(f"the label {label!r} does not fit this pad's screen", "shorten it")


def _frame(image: Image.Image) -> Frame:
    return Frame(*image.size, np.packbits(np.asarray(image), axis=1).tobytes())
