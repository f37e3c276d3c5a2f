"""Sending a Wacom STU commands under its status rules."""

from paraph.pad.errors import PadFault
from paraph.pad.link import Link
from paraph.portable import stu
from paraph.portable.sample import WireError

_POLL_MS = 50
_POLLS = 25  # as Wacom's own software waits
_BEFORE_END_CAPTURE_MS, _AFTER_CAPTURE_CHANGE_MS = 80, 20


class Commands:
    """Feature reports, each checked against the pad's status."""

    def __init__(self, link: Link) -> None:
        self.link = link

    def get(self, report_id: int) -> bytes:
        try:
            return stu.payload(report_id, self.link.get_feature(report_id, stu.LENGTHS[report_id]))
        except WireError as error:
            raise PadFault(str(error)) from error

    def send(self, report_id: int, payload: bytes = b"", *, then: int | None = None) -> None:
        """USB reports success even for a command that the pad refuses; only the status tells."""
        if report_id == stu.END_CAPTURE:
            self.link.clock.sleep_ms(_BEFORE_END_CAPTURE_MS)
        self.link.set_feature(stu.feature(report_id, payload))
        if report_id in (stu.START_CAPTURE, stu.END_CAPTURE):
            self.link.clock.sleep_ms(_AFTER_CAPTURE_CHANGE_MS)
        for _ in range(_POLLS):
            state, result = self.get(stu.STATUS)[:2]
            if result:
                reason = stu.describe_result(result)
                raise PadFault(f"the pad refused command {report_id:02x} ({reason})")
            if then in (None, state):
                return
            self.link.clock.sleep_ms(_POLL_MS)
        raise PadFault(f"the pad stayed in state {state:02x} after command {report_id:02x}")

    def make_ready(self, patience_ms: int, steady_ms: int = 0) -> None:
        """Leave any image or capture, and wait out booting, until Ready has held `steady_ms`."""
        ready_ms = 0
        for _ in range(patience_ms // _POLL_MS):
            state = self.get(stu.STATUS)[0]
            if state == stu.READY and ready_ms >= steady_ms:
                return
            ready_ms = ready_ms + _POLL_MS if state == stu.READY else 0
            if state == stu.IN_IMAGE:
                # Unchecked, since a 520 shows this state while it clears, and then refuses.
                self.link.set_feature(stu.feature(stu.END_IMAGE, bytes([stu.ABANDON])))
            elif state == stu.IN_CAPTURE:
                self.send(stu.END_CAPTURE)
            self.link.clock.sleep_ms(_POLL_MS)
        raise PadFault(f"the pad stays busy, in state {state:02x}")
