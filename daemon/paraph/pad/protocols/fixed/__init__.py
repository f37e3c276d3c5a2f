"""Pens whose one report is laid out by their profile."""

from typing import Annotated

from msgspec import Meta

from paraph.pad.protocols.settings import Byte, Positive, RangedSettings, Report, Units

# A field's pieces, most significant first: byte offset, lowest bit, number of bits.
Piece = tuple[Byte, Annotated[int, Meta(ge=0, le=7)], Annotated[int, Meta(ge=1, le=24)]]
Bits = Annotated[tuple[Piece, ...], Meta(min_length=1, max_length=4)]


class Fixed(RangedSettings, frozen=True, kw_only=True, tag="fixed"):
    """Where each field lies in the report."""

    length: Annotated[int, Meta(ge=3, le=255)]
    report_id: Byte = 0  # 0 where reports have none
    x: Bits
    y: Bits
    tip: Bits | None = None
    in_range: Bits | None = None
    pressure: Bits | None = None
    max_pressure: Units = 0
    contact_above: Units = 0  # the pressure that means contact, with no tip switch
    tick: Bits | None = None
    tick_ms: Positive = 1
    sequence: Bits | None = None
    setup: tuple[Report, ...] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (self.tip or self.pressure):
            raise ValueError("give tip or pressure, or nothing tells when the pen is down")
        if bool(self.pressure) != bool(self.max_pressure):
            raise ValueError("pressure and max_pressure go together")
        for name, pieces in self.fields().items():
            if any(8 * byte + bit + size > 8 * self.length for byte, bit, size in pieces):
                raise ValueError(f"{name} lies beyond the report's {self.length} bytes")
        for name, pieces, top in (("x", self.x, self.x_range[1]), ("y", self.y, self.y_range[1])):
            if top >= 1 << sum(size for _, _, size in pieces):
                raise ValueError(f"{name}_range does not fit in the bits of {name}")

    def fields(self) -> dict[str, tuple[Piece, ...]]:
        names = ("x", "y", "tip", "in_range", "pressure", "tick", "sequence")
        return {name: getattr(self, name) for name in names if getattr(self, name)}
