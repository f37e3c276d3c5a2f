import numpy as np

from paraph import Token
from paraph.pad.checkup import Checkup
from paraph.portable.capture import CLEAR
from support.pads import scribble


def check_up(pad, ruled_mm=50, corners=((0.02, 0.02), (0.5, 0.5), (0.98, 0.98))):
    def follow(instruction):
        if "corner" in instruction:
            pad.touch(*corners)
            pad.press()
        elif "ruler" in instruction:
            pad.virtual.play(Token(np.linspace(0, ruled_mm, 20), np.zeros(20), np.arange(20) * 10))
        elif "three" in instruction:
            pad.virtual.play(scribble(0.3))
        elif "circles" in instruction:
            pad.virtual.play(scribble(1, strokes=1), paced=True)
        elif "Clear" in instruction:
            pad.press(CLEAR)

    capture = pad.pad.capture

    def signing_after_clear(prompt, on_clear, **options):
        return capture(
            prompt, on_clear=lambda: (on_clear(), pad.virtual.play(scribble())), **options
        )

    pad.pad.capture = signing_after_clear
    return list(Checkup(pad.pad, pad.backend.counter, follow, lambda question: True).run())


def test_a_pad_that_fits_its_profile_passes(rig):
    findings = check_up(rig())
    assert len(findings) == 10 and [each for each in findings if not each.passed] == []


def test_a_wrong_scale_and_a_flipped_axis_are_reported_with_their_measurements(rig):
    findings = check_up(rig(), ruled_mm=25, corners=((0.98, 0.02), (0.02, 0.98)))
    failed = {each.check: each.detail for each in findings if not each.passed}
    assert failed.keys() == {"range and orientation", "scale"}
    assert "10584 to 216" in failed["range and orientation"] and "25.0" in failed["scale"]


def test_no_pad_is_a_failed_finding(rig):
    [finding] = check_up(rig(prepare=lambda virtual: virtual.unplug()))
    assert not finding.passed and "plug it in" in finding.detail
