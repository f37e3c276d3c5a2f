"""What a pad can be asked to say."""

from enum import Enum
from typing import Annotated

import msgspec

from paraph.errors import InputError
from paraph.pad.errors import CannotDisplay

Label = Annotated[str, msgspec.Meta(min_length=1, max_length=120)]


class Prompt(msgspec.Struct, frozen=True):
    """What the customer is asked to sign."""

    text: str = ""
    require_display: bool = False
    sample: int | None = None
    samples: int | None = None
    again: bool = False


class Outcome(Enum):
    """Each value names its label. Refusals share one, so the screen tells a forger nothing."""

    ACCEPTED = "accepted"
    SEE_TELLER = "see_teller"
    TRY_AGAIN = "try_again"
    ENROLLED = "enrolled"
    CANCELLED = "cancelled"


class Labels(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The pad's own words."""

    ok: Label = "OK"
    clear: Label = "Clear"
    cancel: Label = "Cancel"
    next: Label = "Next"
    back: Label = "Back"
    sign: Label = "Please sign above the line"
    sign_again: Label = "Please sign again"
    sample: Label = "Signature {n} of {total}"
    page: Label = "Page {n} of {total}"
    agree: Label = "Sign to agree to the text you have read"
    not_shown: Label = "Ask the teller what you are signing"
    idle: Label = "Welcome"
    accepted: Label = "Thank you"
    see_teller: Label = "Please speak to the teller"
    try_again: Label = "Please try again"
    enrolled: Label = "Your signature is registered"
    cancelled: Label = "Cancelled"

    def __post_init__(self) -> None:
        for field in msgspec.structs.fields(self):
            if (label := getattr(self, field.name)) != field.default:
                # Commands that only read the configuration should not pay for loading Pillow.
                from paraph.pad.screen.text import displayable

                try:
                    displayable(label)
                except CannotDisplay as error:
                    raise InputError(f"the label {field.name} cannot be shown: {error}") from error
