"""Pad models as data: one TOML file each, shipped or added by a site."""

import re
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from paraph.errors import InputError

SHIPPED = Path(__file__).parent / "device_profiles"
_USB_ID = r"[0-9a-fA-F]{4}:[0-9a-fA-F]{4}"
_MAX_BYTES = 65_536

UsbId = Annotated[str, Meta(pattern=rf"\A{_USB_ID}\Z")]
Line = Annotated[str, Meta(pattern=r"\A[^\x00-\x1f\x7f]*\Z", max_length=300)]
Byte = Annotated[int, Meta(ge=0, le=255)]
Units = Annotated[int, Meta(ge=0, le=1 << 24)]
Positive = Annotated[float, Meta(ge=0.01, le=10_000)]
Side = Annotated[float, Meta(ge=20, le=600)]
Pixels = tuple[Annotated[int, Meta(ge=240, le=2048)], Annotated[int, Meta(ge=64, le=2048)]]
# A field's pieces, most significant first: byte offset, lowest bit, number of bits.
Piece = tuple[Byte, Annotated[int, Meta(ge=0, le=7)], Annotated[int, Meta(ge=1, le=24)]]
Bits = Annotated[tuple[Piece, ...], Meta(min_length=1, max_length=4)]
Report = Annotated[tuple[Byte, ...], Meta(min_length=2, max_length=64)]


class _Table(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class Stu(_Table, frozen=True, kw_only=True, tag_field="driver", tag="stu"):
    """The driver takes its limits from the pad; these describe the virtual one."""

    series: Literal[300, 430, 500, 520, 530, 540]
    size_mm: tuple[Side, Side]
    screen: Pixels
    max_pressure: Annotated[int, Meta(ge=1, le=4095)]
    encrypt: bool = True


class Ranged(_Table, frozen=True, kw_only=True):
    x_range: tuple[Units, Units]
    y_range: tuple[Units, Units]
    units_per_inch: Positive
    rate_hz: Annotated[float, Meta(ge=10, le=2000)] | None = None

    def __post_init__(self) -> None:
        if any(low >= high for low, high in (self.x_range, self.y_range)):
            raise ValueError("x_range and y_range must each run from low to high")


class Topaz(Ranged, frozen=True, kw_only=True, tag_field="driver", tag="topaz"):
    screen: Pixels | None = None  # only for a model whose LCD commands are known

    def __post_init__(self) -> None:
        super().__post_init__()
        if max(*self.x_range, *self.y_range) >= 0xFFF:
            raise ValueError("Topaz coordinates end at 4094")
        if self.screen and any(side % 8 for side in self.screen):
            raise ValueError("a Topaz screen is a whole number of 8 x 8 tiles")


class Fixed(Ranged, frozen=True, kw_only=True, tag_field="driver", tag="fixed"):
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


class Digitizer(_Table, frozen=True, kw_only=True, tag_field="driver", tag="hid"):
    units_per_inch: Positive | None = None  # overrides the descriptor
    setup: tuple[Report, ...] = ()


class _File(_Table, frozen=True, kw_only=True):
    format: Literal[1]
    model: Line
    usb_ids: Annotated[tuple[UsbId, ...], Meta(min_length=1)]
    checked_against: Literal["recording", "specification", "presumption"]
    notes: Line = ""
    pause_ms: Annotated[int, Meta(ge=500, le=20_000)] = 2500
    protocol: Stu | Topaz | Fixed | Digitizer


class Profile(_File, frozen=True, kw_only=True):
    name: str

    def matches(self, usb_id: str) -> bool:
        return usb_id in map(str.lower, self.usb_ids)

    @property
    def screen(self) -> tuple[int, int] | None:
        return self.protocol.screen if isinstance(self.protocol, Stu | Topaz) else None


def load_profile(name: str, site_folder: Path | None = None) -> Profile:
    """A site's file wins over a shipped one. `NAME@vvvv:pppp` applies it to another USB id."""
    stem, at, usb_id = name.partition("@")
    paths = _paths(site_folder)
    if stem not in paths:
        raise InputError(f"no pad profile is named {stem!r}", f"choose from {', '.join(paths)}")
    profile = _read(paths[stem])
    if not at:
        return profile
    if not re.fullmatch(_USB_ID, usb_id):
        raise InputError(f"{usb_id!r} is not a USB id", "write it as lsusb does, such as 056a:03ce")
    return msgspec.structs.replace(profile, name=name, usb_ids=(usb_id,))


def all_profiles(site_folder: Path | None = None) -> list[Profile]:
    return [_read(path) for path in _paths(site_folder).values()]


def _paths(site_folder: Path | None) -> dict[str, Path]:
    folders = [SHIPPED, site_folder] if site_folder else [SHIPPED]
    found = {path.stem: path for folder in folders for path in folder.glob("[!.]*.toml")}
    return dict(sorted(found.items()))


def _read(path: Path) -> Profile:
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise ValueError(f"it is larger than {_MAX_BYTES:,} bytes")
        file = msgspec.toml.decode(path.read_text("utf-8-sig"), type=_File)
    except (msgspec.DecodeError, ValueError, OSError, RecursionError) as error:
        raise InputError(f"{path} is not a valid pad profile: {error}") from error
    return Profile(name=path.stem, **msgspec.structs.asdict(file))
