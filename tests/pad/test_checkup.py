import numpy as np

from paraph import Token
from paraph.pad.checkup import Checkup
from paraph.pad.errors import PadFault
from paraph.portable.capture import CLEAR
from support.pads import scribble


def follower(pad, stretch=(1, 1), corners=((0.02, 0.02), (0.5, 0.5), (0.98, 0.98))):
    def follow(instruction):
        if "corner" in instruction:
            pad.touch(*corners)
            pad.press()
        elif "ruler" in instruction:
            line, down = np.linspace(0, int(instruction.split()[3]), 20), "down" in instruction
            x, y = line * stretch[0] * (not down), line * stretch[1] * down
            pad.virtual.play(Token(x, y, np.arange(20) * 10))
        elif "three" in instruction:
            pad.virtual.play(scribble(0.3))
        elif "circles" in instruction:
            pad.virtual.play(scribble(1, strokes=1), paced=True)
        elif "Clear" in instruction:
            pad.press(CLEAR)

    return follow


def check_up(pad, **habits):
    capture = pad.pad.capture

    def signing_after_clear(prompt, on_clear, **options):
        return capture(
            prompt, on_clear=lambda: (on_clear(), pad.virtual.play(scribble())), **options
        )

    pad.pad.capture = signing_after_clear
    return list(
        Checkup(pad.pad, pad.backend.counter, follower(pad, **habits), lambda question: True).run()
    )


def test_a_pad_that_fits_its_profile_passes(rig):
    findings = check_up(rig())
    assert len(findings) == 11 and [each for each in findings if not each.passed] == []


def test_a_wrong_scale_and_a_flipped_axis_are_reported_with_their_measurements(rig):
    findings = check_up(rig(), stretch=(0.5, 1), corners=((0.98, 0.02), (0.02, 0.98)))
    failed = {each.check: each.detail for each in findings if not each.passed}
    assert failed.keys() == {"range and orientation", "scale"}
    assert "10584 to 216" in failed["range and orientation"] and "25.0" in failed["scale"]


def test_no_pad_is_a_failed_finding(rig):
    [finding] = check_up(rig(prepare=lambda virtual: virtual.unplug()))
    assert not finding.passed and "plug it in" in finding.detail


def test_a_turned_pad_and_a_wrong_vertical_scale_are_named(rig):
    findings = check_up(rig(), stretch=(1, 0.8), corners=((0.98, 0.7), (0.02, 0.02)))
    failed = {each.check: each.detail for each in findings if not each.passed}
    assert failed.keys() == {"range and orientation", "vertical scale"}
    assert "add 180 degrees" in failed["range and orientation"]


def test_a_failed_step_is_named_and_the_rest_still_run(rig):
    pad = rig()
    capture = pad.pad.capture

    def failing(prompt, **options):
        if "three" in prompt.text:
            raise PadFault("the pad refused command 24")
        return capture(prompt, **options)

    pad.pad.capture = failing
    findings = check_up(pad)
    [failed] = [each.detail for each in findings if not each.passed]
    assert "'strokes': the pad refused" in failed and len(findings) == 11
