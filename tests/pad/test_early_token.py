"""The token is offered while the pen is on OK, and the last one offered is the one captured."""

from contextlib import closing

import pytest

from paraph.portable.capture import OK
from support.pads import Rig, scribble

STROKE = [(0.2 + step / 100, 0.4) for step in range(20)]


@pytest.mark.parametrize(("slides_off", "lengths"), [(False, [20]), (True, [20, 40])])
def test_ink_added_after_a_touch_on_ok_is_offered_again(slides_off, lengths):
    offered = []
    with closing(Rig()) as rig:
        layout = rig.backend.counter.layout
        box = layout.buttons[OK]
        on_ok = ((box.left + 9) / layout.whole.width, (box.top + 9) / layout.whole.height)

        def sign():
            rig.touch(*STROKE)
            if slides_off:
                rig.touch(on_ok, (0.5, 0.3))
                rig.touch(*STROKE)
            rig.press(OK)

        capture = rig.capture(on_ready=sign, on_token=lambda token, lost: offered.append(token))
    assert [token.pen_down.sum() for token in offered] == lengths
    assert capture.token is offered[-1]


def test_with_no_buttons_the_ink_is_offered_during_the_pause_that_ends_it():
    with closing(Rig("hid-pen")) as rig:
        offered = []

        def on_token(token, lost):
            offered.append(token)
            if len(offered) == 1:  # there is still time to add a stroke
                rig.virtual.play(scribble(0.3, strokes=1))
                rig.backend.counter.invite()

        def start():
            rig.touch(*STROKE)  # and then it hovers
            rig.virtual.pen(0.5, 0.5, 0, False, 1000)
            rig.virtual.pen(0.5, 0.5, 0, False, 1600)

        capture = rig.capture(on_ready=start, on_token=on_token)
    assert [len(token.strokes()) for token in offered] == [1, 2] and capture.token is offered[-1]
