"""List, test and record USB pads, and decode recordings.

A site's own profiles are read from the folder `profiles` in --dir. Stop the daemon before
`test` or `record`, since it holds the pad.
"""

import argparse
import json
import math
import os
import platform
import sys
from contextlib import closing, nullcontext
from functools import partial
from pathlib import Path

from paraph import __version__
from paraph.cli import DONE, REFUSED
from paraph.cli._arguments import add_actions, add_json
from paraph.errors import InputError
from paraph.folder import make_durable
from paraph.pad.catalogue import device_table, udev_rules
from paraph.pad.errors import NoPad
from paraph.pad.link import Bus, PadClock
from paraph.pad.profiles import Profile, all_profiles, load_profile
from paraph.terminal.config import SITE_PROFILES


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parsers = add_actions(parser, _list, _test, _record, _decode, _profiles, _rules)
    for name in ("test", "record", "decode", "rules"):
        parsers[name].add_argument("--pad", metavar="PROFILE", help="default: work it out")
    for name in ("test", "record"):
        parsers[name].add_argument("--serial", help="one of several pads, by serial number or port")
    for name in ("list", "test"):
        add_json(parsers[name])
    parsers["record"].add_argument("file", type=Path, nargs="?", help="default: standard output")
    parsers["record"].add_argument(
        "--seconds", type=float, default=math.inf, help="default: until Ctrl-C"
    )
    parsers["decode"].add_argument("recording", type=Path)


def run(args: argparse.Namespace) -> int:
    folder = args.dir / SITE_PROFILES
    args.site = folder if os.access(folder, os.R_OK) else None
    status: int = args.action(args)
    return status


def _list(args: argparse.Namespace) -> int:
    """Show the attached pads, and the profiles that fit each."""
    profiles, pads = all_profiles(args.site), []
    for device in Bus().devices():
        if names := [each.name for each in profiles if each.matches(device.usb_id)]:
            pads.append(
                {
                    "port": device.port,
                    "usb_id": device.usb_id,
                    "serial": device.serial(),
                    "profiles": names,
                    "problem": device.problem(),
                }
            )
            if not args.json:
                line = "port {port}  {usb_id}  serial {serial!r}".format_map(pads[-1])
                print(line, " or ".join(names), pads[-1]["problem"] or "", sep="  ")
    if args.json:
        print(json.dumps({"pads": pads}))
    elif not pads:
        print("No known pad is attached. `paraph pad profiles` lists the models.")
    return DONE


def _test(args: argparse.Namespace) -> int:
    """Check a profile against a real pad, step by step, and print a report."""
    from paraph.pad.checkup import Checkup
    from paraph.pad.pad import Pad

    profile = _attached_profile(args)
    with closing(Pad(profile, serial=args.serial)) as pad:
        findings = list(Checkup(pad, PadClock(), _tell, _ask).run())
    passed = all(finding.passed for finding in findings)
    about = {"profile": profile.name, "paraph": __version__, "host": platform.platform()}
    if args.json:
        checks = [finding._asdict() for finding in findings]
        print(json.dumps({**about, "passed": passed, "checks": checks}))
    else:
        print("{profile}, Paraph {paraph}, {host}".format_map(about))
        for check, ok, detail in findings:
            print(f"{'pass' if ok else 'FAIL'}  {check}: {detail}")
    return DONE if passed else REFUSED


def _record(args: argparse.Namespace) -> int:
    """Write a pad's raw reports in hid-recorder's format."""
    from paraph.pad.recorder import record

    profile, bus = _attached_profile(args), Bus()
    bus.find(profile, args.serial).check_access()  # before a file is made
    os.umask(0o077)
    warn = partial(_tell, "Recording, unencrypted: do not write your real signature. Ctrl-C stops.")
    with (
        args.file.open("x", buffering=1, encoding="utf-8") if args.file else nullcontext(sys.stdout)
    ) as out:
        count = record(bus, profile, args.serial, out, args.seconds, warn)
    if args.file:
        make_durable(args.file)
    _tell(f"Recorded {count:,} reports.")
    return DONE


def _decode(args: argparse.Namespace) -> int:
    """Print a recording as CSV, one row for each pen report."""
    from paraph.formats.csv_file import format_csv
    from paraph.pad.decoding import decode_recording

    chosen = load_profile(args.pad, args.site) if args.pad else None
    sys.stdout.write(format_csv(decode_recording(args.recording, all_profiles(args.site), chosen)))
    return DONE


def _profiles(args: argparse.Namespace) -> int:
    """Print the table of pad models."""
    sys.stdout.write(device_table(all_profiles(args.site)))
    return DONE


def _rules(args: argparse.Namespace) -> int:
    """Print the udev rules that let the group paraph use pads."""
    profiles = [load_profile(args.pad, args.site)] if args.pad else all_profiles(args.site)
    sys.stdout.write(udev_rules(profiles))
    return DONE


def _attached_profile(args: argparse.Namespace) -> Profile:
    if args.pad:
        return load_profile(args.pad, args.site)
    usb_ids = [device.usb_id for device in Bus().devices()]
    fitting = [each for each in all_profiles(args.site) if any(map(each.matches, usb_ids))]
    if not fitting:
        raise NoPad("no known pad is attached", "plug one in, or name a profile with --pad")
    if len(fitting) > 1:
        raise InputError(f"name the model with --pad: {', '.join(each.name for each in fitting)}")
    return fitting[0]


def _tell(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def _ask(question: str) -> bool:
    _tell(f"{question} [y/n]")
    return sys.stdin.readline().strip().lower() in ("y", "yes")
