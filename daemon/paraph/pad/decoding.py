"""A recording, through the same codec and clock as a live capture."""

from pathlib import Path

from paraph.errors import InputError
from paraph.pad.drivers.base import Codec
from paraph.pad.drivers.pens import digitizer_codec, fixed_codec, fixed_report
from paraph.pad.drivers.stu import clear_stu_codec
from paraph.pad.drivers.topaz import topaz_codec
from paraph.pad.errors import NoPad
from paraph.pad.profiles import Digitizer, Fixed, Profile, Stu, Topaz
from paraph.pad.recording import Recording, read_recordings
from paraph.portable import hid
from paraph.portable.sample import AWAY
from paraph.signature.token import MAX_POINTS, Token


def decode_recording(path: Path, profiles: list[Profile], chosen: Profile | None = None) -> Token:
    """One point for each pen report, from the first device in the file that has any."""
    cause = "none of its reports is a pen's, or they are encrypted"
    for recording in read_recordings(path):
        try:
            codec = _codec(recording, chosen or _identify(recording, profiles))
        except (NoPad, ValueError) as error:
            cause = str(error)
            continue
        rows: list[float] = []
        count, place = 0, (0, 0)
        for at_ms, report in recording.events:
            for sample in codec.decode(report):
                # A pen that leaves is often reported at the origin, where it never was.
                if sample.state != AWAY or sample.x or sample.y:
                    place = (sample.x, sample.y)
                rows += (*place, *sample[2:], at_ms)
                count += 1
            if count > MAX_POINTS:
                raise InputError(f"{path} has over {MAX_POINTS:,} pen reports", "split it")
        if rows:
            return codec.surface.token(rows, keep_away=True)[0]
    raise InputError(f"cannot decode {path}: {cause} (--pad names the profile to use)")


def _identify(recording: Recording, profiles: list[Profile]) -> Profile | None:
    """By the name that `pad record` left, else the USB id, else the shape of every report."""
    named = [each for each in profiles if each.name == recording.notes.get("profile")]
    if recording.usb_id:
        return next(iter(named or (p for p in profiles if p.matches(recording.usb_id))), None)
    shaped = [each for each in profiles if _has_shape(recording, each)]
    return shaped[0] if len(shaped) == 1 else None


def _has_shape(recording: Recording, profile: Profile) -> bool:
    if not isinstance(profile.protocol, Fixed):
        return False
    pen = fixed_report(profile.protocol)
    return all(len(report) == pen.length and pen.fits(report) for _, report in recording.events)


def _codec(recording: Recording, profile: Profile | None) -> Codec:
    protocol = profile.protocol if profile else Digitizer()
    if isinstance(protocol, Stu):
        return clear_stu_codec(protocol, bytes.fromhex(recording.notes.get("capability", "")))
    if isinstance(protocol, Topaz):
        return topaz_codec(protocol)
    if isinstance(protocol, Fixed):
        return fixed_codec(protocol)
    return digitizer_codec(protocol, hid.Pens(recording.descriptor))
