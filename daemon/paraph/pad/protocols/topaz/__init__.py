"""Topaz HID pads."""

from paraph.pad.protocols.settings import Pixels, RangedSettings


class Topaz(RangedSettings, frozen=True, kw_only=True, tag="topaz"):
    """A Topaz profile's settings."""

    screen: Pixels | None = None  # only for a model whose LCD commands are known

    def __post_init__(self) -> None:
        super().__post_init__()
        if max(*self.x_range, *self.y_range) >= 0xFFF:
            raise ValueError("Topaz coordinates end at 4094")
        if self.screen and any(side % 8 for side in self.screen):
            raise ValueError("a Topaz screen is a whole number of 8 x 8 tiles")

    @property
    def serial_remedy(self) -> str:
        return "if that is the pad, it is a serial (BSB) model: use a HID (HSB) one"
