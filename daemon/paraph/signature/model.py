"""The fitted numbers behind a verdict, as `paraph lab calibrate` writes them."""

from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import msgspec

from paraph.errors import InputError
from paraph.signature.comparator import Comparator
from paraph.signature.fusion import DEFAULT_LEVEL as DEFAULT_LEVEL
from paraph.signature.fusion import LEVELS as LEVELS
from paraph.signature.fusion import Fuser
from paraph.signature.measures import FUSED

MAX_BYTES = 1 << 20

# The methods that a terminal can run, each with the model shipped for it.
DEFAULT_METHOD, EXTREMES_METHOD = "fused", "evp+mev+r2"
SHIPPED = {DEFAULT_METHOD: "model.json", EXTREMES_METHOD: "classic/model.json"}


@cache
def comparator_of(method: str) -> Comparator[Any]:
    if method == DEFAULT_METHOD:
        return FUSED
    if method == EXTREMES_METHOD:
        from paraph.signature.classic.verifier import JOINTLY  # only on a terminal that chose it

        return JOINTLY
    raise InputError(f"models exist only for the methods {' and '.join(SHIPPED)}")


class Model(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    format: Literal[1]  # goes up whenever a measure changes its meaning
    version: Annotated[str, msgspec.Meta(pattern=r"\A[\w.+-]{1,64}\Z")]
    measures: tuple[str, ...]
    fusers: tuple[Fuser, ...]  # in order of preference
    fitted_to: tuple[str, ...] = ()  # a digest for each writer, so that the lab knows them again
    method: str = DEFAULT_METHOD

    def __post_init__(self) -> None:
        if self.measures != self.comparator.measures:
            raise InputError("it was fitted to another release's measures")
        if any(max(fuser.columns) >= len(self.measures) for fuser in self.fusers):
            raise InputError("a fuser names a measure that does not exist")
        if all(self.comparator.of_pressure[fuser.index].any() for fuser in self.fusers):
            raise InputError("it has no fuser for pads without pressure")

    @property
    def comparator(self) -> Comparator[Any]:
        return comparator_of(self.method)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        try:
            if len(data) > MAX_BYTES:
                raise InputError(f"it is larger than {MAX_BYTES >> 20} MiB")
            return msgspec.json.decode(data.decode("utf-8-sig"), type=cls)
        except (msgspec.DecodeError, ValueError) as error:
            raise InputError(
                f"this is not a usable model file: {error}; make one with `paraph lab calibrate`"
            ) from error

    def to_bytes(self) -> bytes:
        return msgspec.json.format(msgspec.json.encode(self), indent=1) + b"\n"


@cache
def default_model(method: str = DEFAULT_METHOD) -> Model:
    comparator_of(method)
    return Model.from_bytes((files(__package__) / SHIPPED[method]).read_bytes())


def load_model(name: str, folder: Path = Path()) -> Model:
    """The model shipped for the method of that name, or else the file of that name."""
    if name.lower() in SHIPPED:
        return default_model(name.lower())
    with (folder / name).open("rb") as file:
        return Model.from_bytes(file.read(MAX_BYTES + 1))
