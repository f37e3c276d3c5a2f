"""The report's pictures, as inline SVG."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np
from numpy.typing import NDArray

from paraph.evidence.comparison import Trace
from paraph.evidence.markup import element
from paraph.signature.token import Flags, Floats

# Dark to light, so that it survives a grey printer and colour blindness.
_RAMP = np.array([(30, 20, 110), (125, 30, 150), (200, 65, 105), (240, 125, 50), (240, 190, 30)])
_SHADES = 16
_WIDTH, _HEIGHT = 440, 170
_LEFT, _TOP, _RIGHT, _BOTTOM = 46, 8, 12, 34


class GraphLine(NamedTuple):
    """One curve of a graph."""

    x: Floats
    y: Floats
    style: str  # a class in report.css
    joined: Flags | None = None  # whether each point but the first is joined to the one before


class InkFrame:
    """One scale for all of a report's ink, so that sizes can be compared."""

    def __init__(self, traces: Iterable[Trace]) -> None:
        places = np.concatenate([trace.place for trace in traces])
        self.left, self.top = places.real.min() - 3, places.imag.min() - 3
        self.width = max(np.ptp(places.real) + 6, 20)
        self.height = np.ptp(places.imag) + 10

    def ink(self, caption: str, trace: Trace, marked: Flags | None = None) -> Element:
        layers = [_ink_path(trace, None, class_="ink")]
        if marked is not None:
            layers.insert(0, _ink_path(trace, marked, class_="marked"))
        return _figure(caption, self._sheet(caption, layers))

    def coloured_ink(
        self, caption: str, trace: Trace, values: Floats, top: float, unit: str
    ) -> Element:
        shade = (values / top * _SHADES).astype(int).clip(0, _SHADES - 1)
        layers = [
            _ink_path(trace, shade == each, class_="shade", stroke=_colour(each))
            for each in np.unique(shade)
        ]
        swatches = (
            element("rect", x=each, width=1.05, height=1, fill=_colour(each))
            for each in range(_SHADES)
        )
        ramp = element("svg", *swatches, viewBox=f"0 0 {_SHADES} 1", class_="ramp")
        key = element("p", "0", ramp, f"{top:.3g} {unit}", class_="key")
        return _figure(caption, self._sheet(caption, layers), key)

    def _sheet(self, label: str, layers: Sequence[Element]) -> Element:
        x, y = self.left + 2, self.top + self.height - 2
        return element(
            "svg",
            *layers,
            element("path", d=f"M{x:.2f},{y:.2f}h10", class_="axis"),
            element("text", "10 mm", x=f"{x + 11:.2f}", y=f"{y:.2f}", font_size=self.width / 40),
            viewBox=f"{self.left:.2f} {self.top:.2f} {self.width:.2f} {self.height:.2f}",
            class_="sheet",
            role="img",
            aria_label=label,
        )


def graph(
    caption: str, lines: Sequence[GraphLine], x_label: str, y_label: str, *, height: int = _HEIGHT
) -> Element:
    right, bottom = _WIDTH - _RIGHT, height - _BOTTOM
    x_range, y_range = (_range(np.concatenate([line[axis] for line in lines])) for axis in (0, 1))
    parts = []
    for tick in _ticks(*x_range):
        x = f"{np.interp(tick, x_range, (_LEFT, right)):.1f}"
        parts.append(element("path", d=f"M{x},{_TOP}V{bottom}", class_="grid"))
        parts.append(element("text", f"{tick:g}", x=x, y=bottom + 14, text_anchor="middle"))
    for tick in _ticks(*y_range):
        y = f"{np.interp(tick, y_range, (bottom, _TOP)):.1f}"
        parts.append(element("path", d=f"M{_LEFT},{y}H{right}", class_="grid"))
        parts.append(element("text", f"{tick:g}", x=_LEFT - 5, y=y, dy=4, text_anchor="end"))
    for line in lines:
        points = np.interp(line.x, x_range, (_LEFT, right)) + 1j * np.interp(
            line.y, y_range, (bottom, _TOP)
        )
        parts.append(element("path", d=_path(points, line.joined, None, 1), class_=line.style))
    sideways = f"translate(11,{(_TOP + bottom) // 2}) rotate(-90)"
    picture = element(
        "svg",
        *parts,
        element("text", x_label, x=(_LEFT + right) // 2, y=height - 4, text_anchor="middle"),
        element("text", y_label, transform=sideways, text_anchor="middle"),
        viewBox=f"0 0 {_WIDTH} {height}",
        class_="graph",
        role="img",
        aria_label=caption,
    )
    return _figure(caption, picture)


def within_strokes(trace: Trace) -> Flags:
    joined: Flags = np.diff(trace.stroke) == 0
    return joined


def _figure(caption: str, *content: Element) -> Element:
    return element("figure", element("figcaption", caption), *content)


def _ink_path(trace: Trace, chosen: Flags | None, **attributes: object) -> Element:
    return element("path", d=_path(trace.place, within_strokes(trace), chosen, 2), **attributes)


def _path(
    points: NDArray[np.complexfloating], joined: Flags | None, chosen: Flags | None, decimals: int
) -> str:
    """The way into each chosen point. A point joined to nothing becomes a dot."""
    texts = [f"{point.real:.{decimals}f},{point.imag:.{decimals}f}" for point in points.tolist()]
    steps, last = [], None
    for i in range(len(texts)) if chosen is None else np.flatnonzero(chosen).tolist():
        start = i - 1 if i and (joined is None or joined[i - 1]) else i
        steps.append(f" {texts[i]}" if start == last else f"M{texts[start]} {texts[i]}")
        last = i
    return "".join(steps)


def _colour(shade: int) -> str:
    stops = np.linspace(0, _SHADES - 1, len(_RAMP))
    return "#" + bytes(round(np.interp(shade, stops, channel)) for channel in _RAMP.T).hex()


def _range(values: Floats) -> tuple[float, float]:
    return values.min(), max(values.max(), values.min() + 0.01)


def _ticks(low: float, high: float) -> list[float]:
    unit = 10 ** np.floor(np.log10((high - low) / 6))
    step = next(unit * each for each in (1, 2, 5, 10) if (high - low) / (unit * each) <= 6)
    return [n * step for n in range(int(np.ceil(low / step)), int(np.floor(high / step)) + 1)]
