import msgspec
import numpy as np
import pytest

from paraph import Token
from paraph.errors import InputError
from paraph.pad.profiles import load_profile
from paraph.pad.prompt import Labels, Prompt
from paraph.pad.screen.frames import Screen
from paraph.signature.codec import encode_token
from paraph.signature.synthetic import SyntheticSigner
from paraph.v1.common_pb2 import OUTCOME_ACCEPTED
from support.daemon import Terminal
from support.pads import scribble

TURNS = [90, 180, 270]


def as_sensed(token, turned):
    """With y downward, a pad turned clockwise senses the ink turned anticlockwise."""
    points = (token.x + 1j * token.y) * (-1j) ** (turned // 90)
    return Token(
        points.real,
        points.imag,
        token.t,
        token.pen_down,
        token.pressure,
        stroke_start=token.stroke_start,
    )


@pytest.mark.parametrize("turned", TURNS)
@pytest.mark.parametrize("name", ["wacom-stu-540", "hid-pen"])
def test_ink_comes_out_upright(rig, name, turned):
    written = scribble()
    token = rig(load_profile(name, turned=turned)).sign(as_sensed(written, turned)).token
    assert token.x - token.x[0] == pytest.approx(written.x - written.x[0], abs=0.02)
    assert token.y - token.y[0] == pytest.approx(written.y - written.y[0], abs=0.02)


@pytest.mark.parametrize("turned", TURNS)
@pytest.mark.parametrize("name", ["wacom-stu-430", "wacom-stu-520", "topaz-signaturegem-lcd-4x5"])
def test_the_customer_reads_every_page_and_sees_all_their_ink(rig, name, turned):
    pad, screens = rig(load_profile(name, turned=turned)), []
    prompt = Prompt("The bank may keep this signature. " * (60 if "520" in name else 20))

    def seen():
        return np.rot90(pad.pixels(), -turned // 90)

    ink = as_sensed(scribble(), turned)
    pad.sign(ink, prompt, on_page=lambda *_: screens.append(seen()))
    frames = Screen(pad.profile.screen, Labels()).prompt(prompt)[0]
    assert len(screens) == len(frames) > 1
    for screen, frame in zip(screens, frames, strict=True):
        assert np.packbits(screen[..., 0] > 0, axis=1).tobytes() == frame.bits
    inked = np.flatnonzero((seen() != screens[-1]).any(axis=(0, 2)))
    width_mm = pad.virtual.device.size_mm[turned % 180 // 90]
    assert np.ptp(inked) / frames[0].width * width_mm == pytest.approx(np.ptp(scribble().x), abs=2)


def test_a_screen_too_narrow_when_turned_is_refused_at_once(rig):
    with pytest.raises(InputError, match="too narrow"):
        load_profile("wacom-stu-300", turned=90)
    assert rig(load_profile("wacom-stu-300", turned=180)).sign().token
    with pytest.raises(InputError, match="0, 90, 180 or 270"):
        load_profile("wacom-stu-540", turned=45)


@pytest.mark.parametrize("turned", [0, 90])
@pytest.mark.parametrize("name", ["hid-pen", "signotec-delta", "topaz-siglite-lcd-4x3"])
def test_each_axis_has_its_own_scale(rig, name, turned):
    profile = load_profile(name, turned=turned)
    protocol = msgspec.structs.replace(profile.protocol, units_per_inch=(400, 640))
    pad = rig(msgspec.structs.replace(profile, protocol=protocol))
    token = pad.sign(as_sensed(scribble(), turned)).token
    assert (np.ptp(token.x), np.ptp(token.y)) == pytest.approx((np.ptp(scribble().x), 12), abs=0.3)


def test_templates_outlive_the_turning_of_their_pad(tmp_path):
    signer = SyntheticSigner(7)
    with Terminal(tmp_path / "t").init().start() as terminal:
        terminal.enrol("c1", [encode_token(signer.sign(attempt)) for attempt in range(5)])
        terminal.stop().configure(pad_turned=180).start()
        assert (
            terminal.verify("c1", encode_token(as_sensed(signer.sign(5), 180))).outcome
            == OUTCOME_ACCEPTED
        )
        assert terminal.verify("c1", encode_token(signer.sign(6))).outcome != OUTCOME_ACCEPTED
