"""From a page to the signature alone, as binary and skeleton images of one standard size."""

import math
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageFilter
from scipy import ndimage
from skimage.morphology import skeletonize

from paraph.paper import background
from paraph.paper.background import Mask
from paraph.paper.layout import NoSignatureError, locate
from paraph.paper.scans import Box

RADIUS = 110  # pixels: the ink's root-mean-square distance from its centre, once resized
MAX_SIDE = 1200  # pixels, which a few far-flung marks could otherwise exceed
_SEARCH_PIXELS = 2_300_000  # A4 at 150 dpi
_MARGIN = 6


@dataclass(frozen=True, eq=False)
class ScannedInk:
    """A signature cut from its page and cleaned."""

    binary: Mask
    skeleton: Mask
    box: Box  # where it lies on the page
    on_form: bool  # among print or rules
    page: int = 1


def thin(binary: Mask) -> Mask:
    """Centre lines. Lee's method leaves fewer spurs on a ragged edge than Zhang's."""
    skeleton: Mask = skeletonize(binary, method="lee")
    return skeleton


def extract(page: Image.Image) -> ScannedInk:
    """Find the signature on a reduced copy of a grey page, then cut it from the page itself."""
    page = background.descreened(background.positive(page))
    factor = math.ceil(math.sqrt(page.width * page.height / _SEARCH_PIXELS))
    small = page.reduce(factor)
    paper = background.paper_shade(small)
    dark = background.darkness(small, paper)
    floor = background.ink_floor(dark)
    found = locate(dark > floor)

    left, top, right, bottom = found.box
    left, top = max(left - 2, 0), max(top - 2, 0)
    right, bottom = min(right + 2, small.width), min(bottom + 2, small.height)
    window = np.s_[top:bottom, left:right]
    y, x = np.nonzero(found.signature[window])
    zoom = min(RADIUS / math.sqrt(x.var() + y.var()), MAX_SIDE / max(right - left, bottom - top))
    size = max(1, round((right - left) * zoom)), max(1, round((bottom - top) * zoom))
    box = (
        left * factor,
        top * factor,
        min(right * factor, page.width),
        min(bottom * factor, page.height),
    )

    near = ndimage.maximum_filter(found.signature[window], 3) & ~found.rules[window]
    cut = page.resize(size, Image.Resampling.BICUBIC, box, reducing_gap=3)
    cut = cut.filter(ImageFilter.GaussianBlur(max(0.7, 0.45 * zoom / factor)))
    dark = background.darkness(cut, paper.resize(size, box=(left, top, right, bottom)))
    dark *= np.asarray(Image.fromarray(near).resize(size))
    binary = np.pad(background.binarise(dark, 0.7 * floor, 2), _MARGIN)
    skeleton = thin(binary)
    if skeleton.sum() < RADIUS:
        raise NoSignatureError("there is too little ink on the page for a signature")
    return ScannedInk(binary, skeleton, box, found.on_form)
