"""A guided check of a profile against a real pad. Its findings hold measurements, never ink."""

import math
import threading
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from paraph.pad.errors import PadError
from paraph.pad.link import PadClock
from paraph.pad.pad import Pad
from paraph.pad.prompt import Prompt
from paraph.pad.surface import Surface
from paraph.signature.token import Token

_PATIENCE_S = 120
_CORNER = 0.2  # of the pad
_RULED_MM, _TOLERANCE = 50, 0.1
_ALPHABETS = "Zażółć, Ωμέγα, Подпись, 1 250,00 €"


class Finding(NamedTuple):
    check: str
    passed: bool
    detail: str


class Checkup:
    """Tells a person what to draw, and compares what the pad reports."""

    def __init__(
        self, pad: Pad, clock: PadClock, tell: Callable[[str], None], ask: Callable[[str], bool]
    ) -> None:
        self._pad, self._clock_of_pad, self._tell, self._ask = pad, clock, tell, ask
        self._lost = self._clears = 0
        self._inked_ms: list[float] = []

    def run(self) -> Iterator[Finding]:
        """Ends early, with a failed finding, if the pad gives nothing."""
        try:
            surface = self._pad.surface()
            yield Finding("connection", True, self._pad.status().detail)
            self._tell(f"End each drawing {'with OK' if surface.screen else 'by pausing'}.")
            yield self._corners(surface)
            yield self._scale()
            yield self._strokes()
            yield self._clock()
            yield Finding("lost reports", not self._lost, f"{self._lost} noticed")
            if surface.screen:
                yield from self._screen()
        except PadError as error:
            yield Finding("capture", False, str(error))

    def _draw(self, instruction: str, shown: str | None = None) -> Token:
        self._inked_ms.clear()
        token, _, lost = self._pad.capture(
            Prompt(shown or instruction),
            cancel=threading.Event(),
            timeout_s=_PATIENCE_S,
            on_ready=lambda: self._tell(instruction),
            on_ink=lambda *_: self._inked_ms.append(self._clock_of_pad.monotonic_ms()),
            on_clear=self._cleared,
        )
        self._lost += lost
        return token

    def _cleared(self) -> None:
        self._clears += 1
        self._inked_ms.clear()

    def _corners(self, surface: Surface) -> Finding:
        token = self._draw("Draw one line from the top left corner to the bottom right.")
        x, y = token.x / surface.mm_per_unit[0], token.y / surface.mm_per_unit[1]
        start, end = surface.fractions(x[0], y[0]), surface.fractions(x[-1], y[-1])
        return Finding(
            "range and orientation",
            bool(max(start) < _CORNER and min(end) > 1 - _CORNER),
            f"x ran from {x[0]:.0f} to {x[-1]:.0f} and y from {y[0]:.0f} to {y[-1]:.0f}; "
            f"expected about {surface.x_range} and {surface.y_range}",
        )

    def _scale(self) -> Finding:
        token = self._draw(f"Draw a line {_RULED_MM} mm long against a ruler.")
        length = math.hypot(np.ptp(token.x), np.ptp(token.y))
        return Finding("scale", _near(length, _RULED_MM), f"{_RULED_MM} mm read as {length:.1f}")

    def _strokes(self) -> Finding:
        token = self._draw("Draw three separate lines, each pressed harder.")
        count, pressure = len(token.strokes()), "no pressure"
        if token.pressure is not None:
            peaks = (f"{token.pressure[stroke].max():.2f}" for stroke in token.strokes())
            pressure = f"peak pressures {', '.join(peaks)}"
        return Finding("strokes", count == 3, f"{count} seen, {pressure}")

    def _clock(self) -> Finding:
        token = self._draw("Draw circles for five seconds without lifting the pen.")
        pad_ms, host_ms = float(token.t[-1]), self._inked_ms[-1] - self._inked_ms[0]
        return Finding(
            "clock",
            pad_ms > 0 and _near(pad_ms, host_ms),
            f"{len(token) * 1000 / max(pad_ms, 1):.0f} points a second; "
            f"{pad_ms:.0f} ms by the token's clock and {host_ms:.0f} ms by the host's",
        )

    def _screen(self) -> Iterator[Finding]:
        self._clears = 0
        self._draw(
            "Scribble, press Clear, scribble again, wait five seconds, press OK.", _ALPHABETS
        )
        yield Finding("Clear button", self._clears > 0, f"presses seen: {self._clears}")
        yield self._confirm("text", f"Did the pad show {_ALPHABETS!r} the whole time?")
        yield self._confirm("ink", "Did ink appear under the pen, and vanish on Clear?")
        self._pad.finish(None)
        yield self._confirm("wipe", "Are the ink and the text gone now?")

    def _confirm(self, check: str, question: str) -> Finding:
        answer = self._ask(question)
        return Finding(check, answer, f"{question} {'Yes' if answer else 'No'}")


def _near(value: float, expected: float) -> bool:
    return abs(value - expected) <= _TOLERANCE * expected
