"""Pictures of ink that say nothing of how it was written.

The spacing of a pad's samples gives away speed, so every stroke is smoothed and stepped out
evenly, at one width. Strokes are put left to right, whatever their order and direction were.
"""

from collections.abc import Iterable
from io import BytesIO
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from paraph.errors import InputError
from paraph.formats._common import MM_PER_INCH
from paraph.signature.token import Floats, Token

if TYPE_CHECKING:
    from PIL import Image

DEFAULT_DPI = 300
PEN_WIDTH_MM = 0.4
MARGIN_MM = 2.0
MAX_SIZE_MM = 300  # larger ink is shrunk to this
MAX_INK_MM = 50_000
MAX_STROKES = 10_000
MAX_PIXELS = 25_000_000

_INK = "#101828"
_STEP_MM = 0.15
_CORNER_COSINE = 0.2  # a sharper turn than about 80 degrees is kept as a corner


def ink_strokes(token: Token) -> list[Floats]:
    """The token's strokes as (n, 2) arrays of mm."""
    xy = np.column_stack([token.x, token.y])
    return [xy[stroke] for stroke in token.strokes()]


def draw_svg(strokes: Iterable[ArrayLike], *, pen_width_mm: float = PEN_WIDTH_MM) -> str:
    """An SVG at true size, with no background."""
    curves, (width, height) = _layout(strokes, pen_width_mm)
    path = "".join("M" + " ".join(f"{x:.2f},{y:.2f}" for x, y in c.tolist()) for c in curves)
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.2f}mm" height="{height:.2f}mm" '
        f'viewBox="0 0 {width:.2f} {height:.2f}"><path fill="none" stroke="{_INK}" '
        f'stroke-width="{pen_width_mm:g}" stroke-linecap="round" stroke-linejoin="round" '
        f'd="{path}"/></svg>\n'
    )


def draw_png(
    strokes: Iterable[ArrayLike], *, dpi: float = DEFAULT_DPI, pen_width_mm: float = PEN_WIDTH_MM
) -> bytes:
    """A transparent PNG that prints at true size."""
    from PIL import Image

    coverage = draw_coverage(strokes, dpi=dpi, pen_width_mm=pen_width_mm)
    picture = Image.new("RGBA", coverage.size, _INK)
    picture.putalpha(coverage)
    file = BytesIO()
    picture.save(file, "PNG", dpi=(dpi, dpi), compress_level=3)
    return file.getvalue()


def draw_coverage(
    strokes: Iterable[ArrayLike], *, dpi: float = DEFAULT_DPI, pen_width_mm: float = PEN_WIDTH_MM
) -> "Image.Image":
    """A greyscale image that is 255 under the ink and 0 elsewhere."""
    from PIL import Image, ImageDraw

    if not 10 <= dpi <= 2400:
        raise InputError(f"dpi must be 10 to 2400, not {dpi:g}")
    curves, size_mm = _layout(strokes, pen_width_mm)
    width, height = np.ceil(size_mm * dpi / MM_PER_INCH).astype(int).tolist()
    if width * height > MAX_PIXELS:
        raise InputError(f"the picture would be {width} x {height} pixels", "use a lower dpi")
    # Pillow draws hard edges, so draw large and average down.
    zoom = max(1, min(round(900 / dpi), int((MAX_PIXELS / (width * height)) ** 0.5)))
    scale = zoom * dpi / MM_PER_INCH
    pen_width = max(1, round(pen_width_mm * scale))
    image = Image.new("L", (width * zoom, height * zoom))
    pen = ImageDraw.Draw(image)
    for curve in curves:
        pixels = np.rint(curve * scale)
        pen.line(pixels.ravel().tolist(), 255, pen_width)
        for centre in pixels.tolist():
            pen.circle(centre, (pen_width - 1) / 2, 255)
    return image.reduce(zoom)


def serialise_png(token: Token) -> bytes:
    return draw_png(ink_strokes(token))


def serialise_svg(token: Token) -> bytes:
    return draw_svg(ink_strokes(token)).encode()


def _layout(strokes: Iterable[ArrayLike], pen_width_mm: float) -> tuple[list[Floats], Floats]:
    """The curves to draw, placed inside a margin, and the picture's size."""
    if not 0 < pen_width_mm <= 2 * MARGIN_MM:
        raise InputError(f"the pen's width must be over 0 and at most {2 * MARGIN_MM:g} mm")
    lines = [line for stroke in strokes if (line := np.asarray(stroke, float)).size]
    if not lines:
        raise InputError("the pen never touched, so there is no ink to draw")
    if len(lines) > MAX_STROKES:
        raise InputError(f"there are over {MAX_STROKES:,} strokes, the limit for a picture")
    if any(line.ndim != 2 or line.shape[1] != 2 for line in lines):
        raise InputError("each stroke must be an array of shape (n, 2)")
    points = np.concatenate(lines)
    corner, extent = points.min(axis=0), np.ptp(points, axis=0).max()
    if not np.isfinite(extent):
        raise InputError("a stroke has a coordinate that is not finite")
    shrink = MAX_SIZE_MM / max(extent, MAX_SIZE_MM)
    lines = [(line - corner) * shrink for line in lines]
    if sum(_distances(line)[-1] for line in lines) > MAX_INK_MM:
        raise InputError(f"there is over {MAX_INK_MM // 1000} m of ink, the limit for a picture")

    lines = [line if tuple(line[0]) <= tuple(line[-1]) else line[::-1] for line in lines]
    curves = [_even_curve(line) for line in sorted(lines, key=lambda line: tuple(line[0]))]
    points = np.concatenate(curves)
    origin = points.min(axis=0) - MARGIN_MM
    return [curve - origin for curve in curves], np.ptp(points, axis=0) + 2 * MARGIN_MM


def _even_curve(line: Floats) -> Floats:
    """Evenly spaced points on a Hermite spline, since a polygon's corners mark the samples."""
    line = line[np.diff(_distances(line), prepend=-1) > 0]
    if len(line) == 1:
        return line.repeat(2, axis=0)  # a dot, which round caps make visible
    along = _distances(line)
    chords, lengths = np.diff(line, axis=0), np.diff(along)[:, None]
    heading = chords / lengths
    before, after = np.vstack([heading[:1], heading]), np.vstack([heading, heading[-1:]])
    smooth = (before * after).sum(axis=1, keepdims=True) > _CORNER_COSINE
    tangent = (before + after) / 2
    leaving, arriving = np.where(smooth, tangent, after)[:-1], np.where(smooth, tangent, before)[1:]

    at = np.union1d(along, np.arange(0, along[-1], _STEP_MM))
    i = np.searchsorted(along, at, "right").clip(max=len(chords)) - 1
    u = (at - along[i])[:, None] / lengths[i]
    bow = (1 - u) * (leaving[i] - heading[i]) - u * (arriving[i] - heading[i])
    spline = line[i] + u * chords[i] + u * (1 - u) * lengths[i] * bow

    along = _distances(spline)
    at = np.linspace(0, along[-1], int(along[-1] / _STEP_MM) + 2)
    return np.column_stack([np.interp(at, along, axis) for axis in spline.T])


def _distances(line: Floats) -> Floats:
    return np.concatenate(([0], np.hypot(*np.diff(line, axis=0).T).cumsum()))
