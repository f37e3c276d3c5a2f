"""Cheques and photographs: the signature is found, or the candidates listed, or there is none."""

import pytest
from PIL import Image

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
