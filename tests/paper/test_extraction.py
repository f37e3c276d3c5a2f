"""However a signature is scanned and saved, the same ink comes out."""

import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps

from paraph import InputError
from paraph.paper import NoSignatureError, Region, SeveralPiecesError, read_signature
from paraph.paper.alignment import LOCAL, align
from paraph.paper.extraction import extract
from paraph.paper.shape import describe
from support.cards import MM, form, scanned, signed

INK = signed()
CLEAN = describe(extract(INK))
BLANK = Image.new("L", INK.size, 255)


def unlikeness(shape):
    first, second, _ = align(CLEAN, shape)
    return (first + second)[LOCAL.index("medium")].mean() / 2


ANOTHER_SIGNING = min(unlikeness(describe(extract(signed(7, n)))) for n in (1, 2, 3))


def assert_same_ink(scan, share=0.5):
    """The scan differs from the clean one by much less than signing again does."""
    shape = read_signature(scan).shape
    assert unlikeness(shape) < share * ANOTHER_SIGNING
    assert shape.length == pytest.approx(CLEAN.length, rel=0.1)


def transparent(mode):
    image = Image.new("RGBA", INK.size, "black")
    image.putalpha(ImageOps.invert(INK))
    return image.quantize(16) if mode == "P" else image.convert(mode)


def one_bit(image):
    return image.convert("1", dither=Image.Dither.NONE)


BLUE = ImageOps.colorize(INK, "#2030a0", "#f4ecd0")
FILES = {
    "colour": (BLUE, "png", {}),
    "palette": (BLUE.quantize(16), "png", {}),
    "jpeg": (BLUE, "jpg", {"quality": 50}),
    "cmyk": (BLUE.convert("CMYK"), "jpg", {}),
    "webp": (BLUE, "webp", {}),
    "pdf": (BLUE, "pdf", {"resolution": 300}),
    "bmp": (BLUE, "bmp", {}),
    "lzw": (BLUE, "tif", {"compression": "tiff_lzw"}),
    "fax": (one_bit(INK), "tif", {"compression": "group4"}),
    "dithered": (scanned(INK, paper=240).convert("1"), "tif", {}),
    "16-bit": (Image.fromarray(np.asarray(scanned(INK)).astype(np.uint16) * 257), "png", {}),
    "float": (Image.fromarray(np.asarray(INK, np.float32) / 255), "tif", {}),
    "rgba": (transparent("RGBA"), "png", {}),
    "grey with alpha": (transparent("LA"), "png", {}),
    "palette with alpha": (transparent("P"), "png", {}),
    "wrong dpi": (INK, "png", {"dpi": (72, 72)}),
    "wrong suffix": (INK, "jpg", {"format": "PNG"}),
    "negative": (ImageOps.invert(INK), "png", {}),
    "tight crop": (INK.crop(ImageOps.invert(INK).getbbox()), "png", {}),
    "pale": (scanned(INK, ink=175), "png", {}),
    "dark paper": (scanned(INK, paper=120, ink=30), "png", {}),
    "grainy": (scanned(INK, grain=12), "png", {}),
    "shadow": (scanned(INK, shadow=0.5), "png", {}),
    "dust": (scanned(INK, specks=400), "png", {}),
    "black border": (ImageOps.expand(ImageOps.expand(INK, 60, 255), 40, 0), "png", {}),
}


@pytest.mark.parametrize("name", FILES)
def test_every_way_of_saving_gives_the_same_ink(save, name):
    image, suffix, options = FILES[name]
    assert_same_ink(save(image, suffix, **options))


@pytest.mark.parametrize("dpi", [150, 200, 600, 1200])
def test_resolution_does_not_matter(save, dpi):
    assert_same_ink(save(signed(dpi=dpi)))


@pytest.mark.parametrize("suffix", ["jpg", "tif", "png"])
@pytest.mark.parametrize(("orientation", "degrees"), [(3, 180), (6, 90), (8, 270)])
def test_exif_rotation_is_undone(save, suffix, orientation, degrees):
    exif = Image.Exif()
    exif[0x0112] = orientation
    assert_same_ink(save(INK.rotate(degrees, expand=True), suffix, exif=exif))


@pytest.mark.parametrize("line", ["solid", "dotted", "dashed"])
def test_the_signature_is_found_on_a_card(save, line):
    path = save(scanned(form(INK, line=line), specks=300), "bmp")
    assert_same_ink(path, share=0.8)
    left, _, right, _ = read_signature(path).ink.box
    assert (left / MM, right / MM) == pytest.approx((37, 87), abs=3)


@pytest.mark.parametrize(
    "change",
    [
        lambda card: one_bit(card.reduce(2)),
        lambda card: card.resize((card.width * 2, card.height * 2)),
        lambda card: card.rotate(2, Image.Resampling.BILINEAR, fillcolor=255),
        lambda card: one_bit(card.rotate(-1, Image.Resampling.BILINEAR, fillcolor=255)),
    ],
    ids=["150 dpi fax", "600 dpi", "skewed", "skewed fax"],
)
def test_a_card_survives_the_scanner(save, change):
    assert_same_ink(save(change(form(INK)), "bmp"), share=1)


def decorated(card):
    """With a round stamp and a two-dimensional bar code, each larger than a signature's words."""
    pen = ImageDraw.Draw(card)
    for radius in (170, 130):
        pen.circle((1520, 620), radius, outline=0, width=5)
    code = Image.fromarray(np.random.default_rng(0).random((33, 33)) > 0.5)
    card.paste(code.resize((264, 264)), (1400, 900))
    return card


def test_stamps_and_bar_codes_are_not_signatures(save):
    assert_same_ink(save(decorated(form(INK)), "bmp"), share=0.8)


def test_ruled_paper_is_removed(save):
    page = ImageOps.expand(INK, 50, 255)
    for y in range(30, page.height, 70):
        ImageDraw.Draw(page).line((0, y, page.width, y), 90, 2)
    assert_same_ink(save(page), share=0.8)


def test_a_handwritten_underline_stays(save):
    page = ImageOps.expand(INK, 30, 255)
    x = np.arange(40, page.width - 40)
    y = page.height - 35 + 3 * np.sin(x / 110)
    ImageDraw.Draw(page).line(np.column_stack([x, y]).ravel().tolist(), 0, 4)
    assert read_signature(save(page)).ink.box[3] > y.max()


def test_the_skeleton_is_the_thin_middle_of_the_ink():
    ink = extract(signed(pen_width_mm=0.8))
    assert not (ink.skeleton & ~ink.binary).any()
    assert ink.binary.sum() > 4 * ink.skeleton.sum()
    assert ink.skeleton.sum() == pytest.approx(extract(INK).skeleton.sum(), rel=0.15)


def test_the_only_signed_page_is_used_and_one_of_several_must_be_named(save):
    path = save(BLANK, "tif", save_all=True, append_images=[form(), signed(), BLANK])
    assert read_signature(path).ink.page == 3
    assert_same_ink(path)
    path = save(BLANK, "tif", save_all=True, append_images=[form(), signed(), signed(8)])
    with pytest.raises(SeveralPiecesError, match=r"tif@3@.*tif@4@"):
        read_signature(path)
    assert unlikeness(read_signature(Region(path, 4)).shape) > 2 * ANOTHER_SIGNING
    with pytest.raises(InputError, match="no page 5"):
        read_signature(Region(path, 5))


def test_a_box_picks_one_of_two_signatures(save):
    page = Image.new("L", (1400, 500), 255)
    page.paste(signed(8), (0, 0))
    page.paste(INK, (700, 0))
    region = Region(save(page), box=(700, 0, 1400, 500))
    assert_same_ink(region)
    assert read_signature(region).ink.box[0] > 700
    with pytest.raises(InputError, match="not within the page"):
        read_signature(Region(region.path, box=(0, 0, 1401, 10)))


def blot():
    page = BLANK.copy()
    ImageDraw.Draw(page).circle((200, 100), 30, 0)
    return page


UNSIGNED = {
    "white": lambda: BLANK,
    "black": lambda: ImageOps.invert(BLANK),
    "one pixel": lambda: Image.new("L", (1, 1)),
    "one row": lambda: Image.fromarray(np.arange(200, dtype=np.uint8)[None]),
    "clear": lambda: Image.new("RGBA", (300, 200)),
    "dusty": lambda: scanned(BLANK, shadow=0.3, specks=500),
    "static": lambda: one_bit(scanned(BLANK, paper=128, grain=80)),
    "blot": blot,
    "form": lambda: scanned(form()),
    "stamped form": lambda: decorated(form()),
    "dotted form": lambda: form(line="dotted").reduce(2),
    "skewed form": lambda: form().rotate(2, Image.Resampling.BILINEAR, fillcolor=255),
}


@pytest.mark.parametrize("name", UNSIGNED)
def test_an_unsigned_page_is_refused(save, name):
    with pytest.raises(NoSignatureError, match=r"scan0.png: .*signature"):
        read_signature(save(UNSIGNED[name]()))


@pytest.mark.parametrize("size", [(13_000, 13_000), (100_000, 100_000), (40_000, 10)])
def test_an_absurd_size_is_refused_from_the_header(save, size):
    path = save(BLANK)
    data = bytearray(path.read_bytes())
    data[16:24] = struct.pack(">II", *size)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    path.write_bytes(data)
    with pytest.raises(InputError, match="over the limit"):
        read_signature(path)


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif", "bmp"])
def test_a_cut_off_file_is_refused(save, suffix):
    path = save(INK, suffix)
    data = path.read_bytes()
    for length in (0, 10, 40, len(data) // 2):
        path.write_bytes(data[:length])
        with pytest.raises(InputError, match=r"damaged|not a PNG"):
            read_signature(path)


def test_what_is_not_a_file_is_refused(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        read_signature(tmp_path / "absent.png")
    with pytest.raises(InputError, match="not a file"):
        read_signature(tmp_path)


def test_a_replaced_file_is_read_again(save):
    path = save(signed(8))
    read_signature(path)
    INK.save(path)
    assert_same_ink(path)
