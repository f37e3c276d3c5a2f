"""The token is offered while the pen is on OK, and the last one offered is the one captured."""

from contextlib import closing

import pytest

from paraph.portable.capture import OK
from support.pads import Rig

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
