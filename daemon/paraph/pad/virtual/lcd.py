"""A frame buffer that paints only when someone looks, since most runs never do."""

from typing import NamedTuple

from PIL import Image, ImageDraw

Area = tuple[int, int, int, int]  # without the right and bottom edges
Colour = tuple[int, int, int]

_MAX_LAYERS = 2048
_SMALL_BYTES = 64  # too little to be worth a search for what it hides


class _Picture(NamedTuple):
    area: Area
    mode: str
    raw_mode: str
    data: bytes


class _PenTrace(NamedTuple):
    area: Area
    colour: Colour
    width: int
    points: list[tuple[float, float]]


class Lcd:
    """Pictures and pen traces, in the order that they were drawn."""

    def __init__(self, size: tuple[int, int]) -> None:
        self.size = size
        self.whole: Area = (0, 0, *size)
        self.ink: tuple[Colour, int] = ((0, 0, 0), 1)  # and its width
        self._stroke: _PenTrace | None = None
        self._base: Image.Image | None = None
        self._layers: list[_Picture | _PenTrace] = []

    def draw(self, area: Area, mode: str, raw_mode: str, data: bytes) -> None:
        self._stroke = None
        if len(data) > _SMALL_BYTES:
            self._layers = [layer for layer in self._layers if not _covers(area, layer.area)]
        self._add(_Picture(area, mode, raw_mode, data))

    def trace(self, x: float, y: float, down: bool, area: Area) -> None:
        """Follow the pen, at fractions of the screen. Ink shows only inside `area`."""
        if not down:
            self._stroke = None
            return
        if self._stroke is None:
            self._stroke = _PenTrace(area, *self.ink, [])
            self._add(self._stroke)
        self._stroke.points.append((x * self.size[0], y * self.size[1]))

    def image(self) -> Image.Image:
        image = self._base.copy() if self._base else Image.new("RGB", self.size, "white")
        for layer in self._layers:
            part = image.crop(layer.area)
            left, top = layer.area[:2]
            if isinstance(layer, _Picture):
                part = Image.frombytes(layer.mode, part.size, layer.data, "raw", layer.raw_mode)
            elif points := [(x - left, y - top) for x, y in layer.points]:
                ImageDraw.Draw(part).line([points[0], *points], layer.colour, layer.width, "curve")
            image.paste(part, (left, top))
        return image

    def _add(self, layer: _Picture | _PenTrace) -> None:
        if len(self._layers) >= _MAX_LAYERS:
            self._base, self._layers = self.image(), []
        self._layers.append(layer)


def _covers(outer: Area, inner: Area) -> bool:
    return (
        outer[0] <= inner[0]
        and outer[1] <= inner[1]
        and outer[2] >= inner[2]
        and outer[3] >= inner[3]
    )
