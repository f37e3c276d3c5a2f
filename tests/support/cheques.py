"""Made-up cheques and photographs of them, with synthetic handwriting."""

import numpy as np
from PIL import Image, ImageChops, ImageDraw, ImageFilter, ImageFont
from scipy import ndimage

from support.cards import signed

SIZE = 2100, 950
SIGNATURE_AT = 1400, 560


def _guilloche(pen, turn):
    for line in range(16):
        x = 1350 + 600 * turn
        y = 670 + (20 + 4 * line) * np.sin(7 * turn + line / 5) + 3 * line
        pen.line(np.column_stack([x, y]).ravel().tolist(), 60, 2)


def _waves(pen, turn):
    for line in range(9):
        y = 620 + 14 * line + 18 * np.sin(28 * turn)
        pen.line(np.column_stack([150 + 650 * turn, y]).ravel().tolist(), 60, 2)


def _rosette(pen, turn):
    point = 1750 + 700j + 70 * np.exp(6j * np.pi * turn) + 55 * np.exp(-26j * np.pi * turn)
    pen.line(np.column_stack([point.real, point.imag]).ravel().tolist(), 60, 2)


def _loops(pen, turn):
    x, y = 150 + 900 * turn + 28 * np.cos(110 * turn), 720 + 30 * np.sin(110 * turn)
    pen.line(np.column_stack([x, y]).ravel().tolist(), 40, 3)


def _logo(pen, turn):
    pen.polygon([(1750, 60), (1960, 90), (1880, 130), (1930, 200), (1790, 150)], 30)
    pen.text((1450, 50), "EB", 0, ImageFont.load_default(170), stroke_width=4)


def _swoosh(pen, turn):
    pen.arc((1300, 560, 2000, 900), 190, 310, 30, 6)


ORNAMENTS = {f.__name__[1:]: f for f in (_guilloche, _waves, _rosette, _loops, _logo, _swoosh)}


def cheque(signature=None, *, filled=False, ornament=None):
    """At 300 dpi. When it is `filled`, the payee and the sum are larger than the signature."""
    page = Image.new("L", SIZE, 255)
    pen = ImageDraw.Draw(page)
    for x, y, text, height in (
        (150, 50, "Northern Example Bank", 64),
        (90, 270, "Pay to", 36),
        (90, 420, "Amount", 36),
        (1480, 800, "Account holder", 34),
        (500, 870, "004211 20 30 40 12345678", 44),
    ):
        pen.text((x, y), text, 0, ImageFont.load_default(height))
    pen.line((230, 310, 2000, 310), 40, 3)
    pen.line((230, 460, 1500, 460), 40, 3)
    pen.rectangle((1550, 360, 2000, 470), outline=40, width=3)
    pen.line((1350, 740, 2020, 740), 40, 3)
    if ornament:
        ORNAMENTS[ornament](pen, np.linspace(0, 1, 1500))
    writing = [(signature, SIGNATURE_AT)] if signature else []
    if filled:
        writing += [(signed(20, dpi=340), (300, 130)), (signed(21, dpi=380), (420, 290))]
    for ink, place in writing:
        layer = Image.new("L", SIZE, 255)
        layer.paste(ink, place)
        page = ImageChops.darker(page, layer)
    return page


def bent(page, sag=14.0, ripples=1.0):
    y, x = np.indices((page.height, page.width), np.float32)
    y += sag * np.sin(np.pi * ripples * x / page.width)
    return Image.fromarray(ndimage.map_coordinates(np.asarray(page), (y, x), order=1, cval=255))


def turned(page, degrees):
    return page.rotate(degrees, Image.Resampling.BILINEAR, expand=True, fillcolor=255)


def shadowed(page, shape, *, depth=0.6, blur=3):
    """Under the shadow of a `phone`, a `finger` or a `fold`, or lying on a dark `table`."""
    width, height = page.size
    shade = Image.new("L", page.size, 0)
    pen = ImageDraw.Draw(shade)
    if shape == "phone":
        corners = [(0, 0.3), (0.55, 0.45), (0.48, 1), (0, 1)]
        pen.polygon([(x * width, y * height) for x, y in corners], 255)
    elif shape == "finger":
        pen.line((0.1 * width, height, 0.25 * width, 0.2 * height), 255, width // 18)
    elif shape == "fold":
        pen.line((0.2 * width, 0, 0.22 * width, height), 120, width // 150)
    else:
        pen.rectangle((0, 0, width, height), outline=255, width=height // 25)
    light = 1 - depth * np.asarray(shade.filter(ImageFilter.GaussianBlur(blur))) / 255
    grain = np.random.default_rng(0).normal(0, 3, light.shape)
    levels = (40 + 0.72 * np.asarray(page)) * light + grain
    return Image.fromarray(levels.clip(0, 255).astype(np.uint8))
