"""Cheques and photographs: the signature is found, or the candidates listed, or there is none."""

import pytest
from PIL import Image, ImageChops, ImageDraw

from paraph import InputError
from paraph.paper import NoSignatureError, Region, SeveralPiecesError, compare, read_signature
from support.cards import form, signed
from support.cheques import ORNAMENTS, SIGNATURE_AT, bent, cheque, shadowed, turned
from support.daemon import paraph

OWNER, STRANGER = signed(7, 20), signed(8)
PHOTOGRAPHS = {
    "flat": lambda page: page,
    "bent": bent,
    "rippled": lambda page: bent(page, 9, 3),
    "turned": lambda page: turned(page, 9),
    "bent and turned": lambda page: turned(bent(page), -14),
    "a phone's shadow": lambda page: shadowed(page, "phone"),
    "a deep, soft shadow": lambda page: shadowed(page, "phone", depth=0.85, blur=60),
    "a finger's shadow": lambda page: shadowed(page, "finger"),
    "folded": lambda page: shadowed(bent(page), "fold", depth=0.5),
    "on a dark table": lambda page: shadowed(page, "table", depth=0.9, blur=1),
}


@pytest.mark.parametrize("name", PHOTOGRAPHS)
def test_a_signature_alone_on_a_cheque_is_found(save, specimens, name):
    path = save(PHOTOGRAPHS[name](cheque(OWNER)), "jpg")
    assert compare(specimens[:5], path).matches


@pytest.mark.parametrize("name", PHOTOGRAPHS)
def test_a_blank_cheque_has_none(save, name):
    with pytest.raises(NoSignatureError):
        read_signature(save(PHOTOGRAPHS[name](cheque()), "jpg"))


@pytest.mark.parametrize("name", ["flat", "bent", "turned", "a phone's shadow"])
def test_on_a_filled_cheque_the_caller_must_choose(save, specimens, name):
    owners, strangers = (
        save(PHOTOGRAPHS[name](cheque(ink, filled=True)), "jpg") for ink in (OWNER, STRANGER)
    )
    with pytest.raises(SeveralPiecesError):
        compare(owners, strangers)
    for path, accepted in ((owners, True), (strangers, False)):
        with pytest.raises(SeveralPiecesError, match=r"\.jpg@1@\d+,\d+,\d+,\d+") as asked:
            read_signature(path)
        rightmost = max(asked.value.candidates, key=lambda each: each.box[0])
        assert rightmost.box[0] == pytest.approx(SIGNATURE_AT[0], abs=200)
        assert compare(specimens[:5], rightmost).matches is accepted


@pytest.mark.parametrize("ornament", ORNAMENTS)
@pytest.mark.parametrize("name", ["flat", "bent and turned"])
def test_an_ornament_is_no_signature(save, ornament, name):
    with pytest.raises(NoSignatureError):
        read_signature(save(PHOTOGRAPHS[name](cheque(ornament=ornament)), "jpg"))


@pytest.mark.parametrize("ornament", ["waves", "loops", "logo"])
def test_nor_is_it_a_rival_to_one(save, specimens, ornament):
    assert compare(specimens[:5], save(cheque(OWNER, ornament=ornament), "jpg")).matches


@pytest.mark.parametrize("shape", ["phone", "finger", "fold", "table"])
def test_a_shadow_on_plain_paper_is_not_ink(save, specimens, shape):
    page = Image.new("L", (1600, 1200), 255)
    with pytest.raises(NoSignatureError):
        read_signature(save(shadowed(page, shape), "jpg"))
    page.paste(OWNER, (600, 450))
    assert compare(specimens[:5], save(shadowed(page, shape), "jpg")).matches


def test_lines_of_writing_on_plain_paper_are_not_one_signature(save):
    page = Image.new("L", (900, 1000), 255)
    for row, ink in enumerate((signed(20), signed(21), OWNER)):
        page.paste(ink, (100, 100 + 270 * row))
    with pytest.raises(SeveralPiecesError) as asked:
        read_signature(save(page))
    assert len(asked.value.candidates) == 3


def test_the_listed_names_can_be_typed(save, specimens):
    path = save(cheque(OWNER, filled=True))
    asked = paraph("paper", "compare", *specimens[:5], "--questioned", path)
    assert asked.status == 2
    named = asked.err.split()[-1]
    assert paraph("paper", "compare", *specimens[:5], "--questioned", named).status == 0


@pytest.mark.parametrize("dpi", [72, 300])
def test_a_pdf_is_read_page_by_page(save, specimens, dpi):
    path = save(form(), "pdf", save_all=True, append_images=[form(OWNER)], resolution=dpi)
    assert read_signature(path).ink.page == 2
    assert compare(specimens[:5], path).matches
    with pytest.raises(InputError, match="no page 3"):
        read_signature(Region(path, 3))
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(InputError, match="PDF is damaged"):
        read_signature(path)


def written_on(page, ink, place):
    layer = Image.new("L", page.size, 255)
    layer.paste(ink, place)
    return ImageChops.darker(page, layer)


def stamped_over():
    page = written_on(cheque(), signed(8, dpi=130, pen_width_mm=0.7), (1500, 600))
    for radius in (130, 150, 170):
        ImageDraw.Draw(page).circle((1630, 680), radius, outline=40, width=4)
    return page


HARD_TO_SEE = {
    "under a stamp": stamped_over,
    "in pencil": lambda: cheque(STRANGER.point(lambda level: 218 + level * 37 // 255)),
    "over a guilloche": lambda: cheque(STRANGER, ornament="guilloche"),
    "over a rosette": lambda: cheque(STRANGER, ornament="rosette"),
    "over waves": lambda: written_on(cheque(ornament="waves"), STRANGER, (170, 560)),
}


@pytest.mark.parametrize("name", HARD_TO_SEE)
def test_writing_that_is_hard_to_see_still_stops_a_guess(save, name):
    page = HARD_TO_SEE[name]()
    with pytest.raises(SeveralPiecesError):
        read_signature(save(written_on(page, OWNER, (900, 90))))
    with pytest.raises(SeveralPiecesError) as asked:
        read_signature(save(OWNER, "tif", save_all=True, append_images=[page]))
    assert {each.page for each in asked.value.candidates} == {1, 2}


@pytest.mark.parametrize(("dpi", "place"), [(70, (1700, 1000)), (300, (1400, 200))])
def test_a_small_or_a_neighbouring_signature_on_plain_paper_is_another(save, dpi, place):
    page = written_on(Image.new("L", (2100, 1200), 255), signed(7, 20, dpi=400), (100, 150))
    with pytest.raises(SeveralPiecesError):
        read_signature(save(written_on(page, signed(8, dpi=dpi, pen_width_mm=0.8), place)))
