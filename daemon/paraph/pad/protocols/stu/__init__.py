"""Wacom STU-300, 430, 500, 520, 530 and 540."""

from typing import Annotated, Literal, Self

from msgspec import Meta, structs

from paraph.pad.protocols.settings import Pixels, ProtocolSettings

Side = Annotated[float, Meta(ge=20, le=600)]


class Stu(ProtocolSettings, frozen=True, kw_only=True, tag="stu"):
    """The driver takes its limits from the pad; these describe the virtual one."""

    series: Literal[300, 430, 500, 520, 530, 540]
    size_mm: tuple[Side, Side]
    screen: Pixels
    max_pressure: Annotated[int, Meta(ge=1, le=4095)]
    encrypt: bool = True

    def unencrypted(self) -> Self:
        return structs.replace(self, encrypt=False)
