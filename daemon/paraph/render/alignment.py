"""Pictures of how two signatures line up. Unlike a receipt's, they show timing."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from paraph.errors import InputError
from paraph.render.pictures import png
from paraph.signature.token import Floats, Token

Pairs = NDArray[np.intp]  # rows of (sample of a, sample of b), along the warping path

_WIDTH, _HEIGHT = 1200, 640
# Left, top, width and height, in pixels.
_BOX_A, _BOX_B, _BOX_PATH = (50, 30, 680, 250), (50, 360, 680, 250), (790, 130, 380, 380)
_BLUE, _ORANGE, _GREY, _BLACK = "#0b5cad", "#c2410c", "#c4c9d1", "#101828"
_LABELS = {
    "A": (16, 160),
    "B": (16, 490),
    "Warping path: time in A across, time in B up": (790, 115),
}
_FONT_SIZE = 17
_LINKS = 40
_TEXT_COLUMNS, _TEXT_ROWS = 60, 15


class _Line(NamedTuple):
    points: Floats
    colour: str
    width: int


def path_as_text(a: Token, b: Token, pairs: Pairs) -> str:
    """The warping path for a terminal, over the diagonal that equal pacing would follow."""
    grid = np.full((_TEXT_ROWS, _TEXT_COLUMNS), " ")
    diagonal = np.linspace([0, 0], [1, 1], _TEXT_ROWS)
    for mark, points in ((".", diagonal), ("*", _progress(a, b, pairs))):
        columns, rows = np.rint(points * [_TEXT_COLUMNS - 1, _TEXT_ROWS - 1]).astype(int).T
        grid[rows, columns] = mark
    lines = ["|" + "".join(row).rstrip() for row in grid[::-1]]
    return "\n".join(["time in B", *lines, "+" + "-" * _TEXT_COLUMNS + " time in A"])


def picture(a: Token, b: Token, pairs: Pairs, suffix: str) -> bytes:
    """Both signatures with their matching points joined, beside the warping path."""
    render = {".svg": _svg, ".png": _png}.get(suffix.lower())
    if render is None:
        raise InputError(f"a picture's name ends in .png or .svg, not {suffix[:40]!r}")
    xy_a, xy_b = _fitted(a, _BOX_A), _fitted(b, _BOX_B)
    left, top, width, height = _BOX_PATH
    origin, size = np.array([left, top + height]), np.array([width, -height])
    frame = np.array([(0, 0), (1, 0), (1, 1), (0, 1), (0, 0), (1, 1)])
    return render(
        [
            *(
                _Line(np.array([xy_a[i], xy_b[j]]), _GREY, 1)
                for i, j in pairs[:: len(pairs) // _LINKS + 1]
            ),
            *(_Line(xy_a[stroke], _BLUE, 3) for stroke in a.strokes()),
            *(_Line(xy_b[stroke], _ORANGE, 3) for stroke in b.strokes()),
            _Line(origin + frame * size, _GREY, 1),
            _Line(origin + _progress(a, b, pairs) * size, _BLACK, 2),
        ]
    )


def _progress(a: Token, b: Token, pairs: Pairs) -> Floats:
    """The path as the fraction of each signature's pen-down time that has passed."""
    times = np.column_stack([_ink_time(a)[pairs[:, 0]], _ink_time(b)[pairs[:, 1]]])
    fractions: Floats = (times - times.min(axis=0)) / np.ptp(times, axis=0).clip(1)
    return fractions


def _ink_time(token: Token) -> Floats:
    # A path has no samples inside a lift, and would show each as a false step.
    writing = token.pen_down & ~token.stroke_start
    return np.where(writing, np.diff(token.t, prepend=0), 0).cumsum()


def _fitted(token: Token, box: tuple[int, int, int, int]) -> Floats:
    xy = np.column_stack([token.x, token.y])
    ink, corner, size = xy[token.pen_down], np.array(box[:2]), np.array(box[2:])
    extent = np.ptp(ink, axis=0)
    scale = (size / extent.clip(1e-6)).min()
    placed: Floats = (xy - ink.min(axis=0) - extent / 2) * scale + corner + size / 2
    return placed


def _svg(lines: list[_Line]) -> bytes:
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {_HEIGHT}" '
        f'font-family="sans-serif" font-size="{_FONT_SIZE}" stroke-linecap="round" '
        'stroke-linejoin="round"><rect width="100%" height="100%" fill="white"/>'
    ]
    for points, colour, width in lines:
        steps = " ".join(f"{x:.1f},{y:.1f}" for x, y in points.tolist())
        parts.append(f'<path d="M{steps}h0" fill="none" stroke="{colour}" stroke-width="{width}"/>')
    parts += [f'<text x="{x}" y="{y}">{text}</text>' for text, (x, y) in _LABELS.items()]
    return "\n".join([*parts, "</svg>\n"]).encode()


def _png(lines: list[_Line]) -> bytes:
    zoom = 2  # for smooth edges
    image = Image.new("RGB", (_WIDTH * zoom, _HEIGHT * zoom), "white")
    pen = ImageDraw.Draw(image)
    for points, colour, width in lines:
        pen.line((points * zoom).ravel().tolist(), colour, width * zoom, "curve")
        pen.circle((points[0] * zoom).tolist(), width * zoom / 2, colour)
    for text, (x, y) in _LABELS.items():
        pen.text((x * zoom, y * zoom), text, _BLACK, anchor="ls", font_size=_FONT_SIZE * zoom)
    return png(image.reduce(zoom))
