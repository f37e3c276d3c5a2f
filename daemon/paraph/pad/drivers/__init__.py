"""One driver a protocol family."""

from collections.abc import Callable

from paraph.pad.drivers.base import Driver
from paraph.pad.drivers.pens import NoPen, PenDriver
from paraph.pad.drivers.stu import StuDriver
from paraph.pad.drivers.topaz import TopazDriver
from paraph.pad.errors import NoPad, PadFault
from paraph.pad.link import Attached, Link
from paraph.pad.profiles import Profile, Stu, Topaz
from paraph.pad.world import World
from paraph.portable.sample import WireError


def open_driver(
    profile: Profile,
    attached: Attached,
    world: World,
    on_failure: Callable[[], None] = lambda: None,
) -> Driver:
    """On the device's first HID interface, or for a digitizer the first that has a pen."""
    failure = NoPad(f"the device at port {attached.port} is not HID", "choose another profile")
    for interface in attached.hid_interfaces():
        link = Link(attached, interface, world, on_failure)
        try:
            return _driver(link, profile)
        except WireError as error:
            failure = NoPen(f"{error}", "check that the profile is the pad's")
        except NoPad as error:
            failure = error
        link.close(reset=isinstance(failure, PadFault))
        if not isinstance(failure, NoPen):
            break
    raise failure


def _driver(link: Link, profile: Profile) -> Driver:
    if isinstance(profile.protocol, Stu):
        return StuDriver(link, profile.protocol)
    if isinstance(profile.protocol, Topaz):
        return TopazDriver(link, profile.protocol)
    return PenDriver(link, profile.protocol)
