"""The STU driver, and the virtual STU checked by hand-written bytes with no driver."""

import errno
import json

import msgspec
import numpy as np
import pytest
import usb.core

from paraph.pad.errors import NoPad
from paraph.pad.pad import Prompt
from paraph.pad.profiles import load_profile
from paraph.pad.protocols.stu import simulator
from paraph.pad.virtual import virtual_pad
from paraph.portable import hid, stu
from support.daemon import eventually
from support.pads import fail

H = bytes.fromhex


class Wire:
    def __init__(self, name="wacom-stu-540"):
        self.virtual = virtual_pad(load_profile(name))
        self.device = usb.core.find(idVendor=0x056A, backend=self.virtual.backend)
        self.device.detach_kernel_driver(0)

    def get(self, report_id):
        return bytes(self.device.ctrl_transfer(0xA1, 1, 0x300 + report_id, 0, 64))

    def set(self, text, length=0):
        """The state and last result that follow."""
        report = H(text).ljust(length, b"\0")
        self.device.ctrl_transfer(0x21, 9, 0x300 + report[0], 0, report)
        return tuple(self.get(3)[1:3])


def overhear(pad):
    """The ids of the input reports that cross the wire from now on."""
    read, ids = pad.backend.intr_read, set()

    def reading(handle, endpoint, interface, buffer, timeout):
        length = read(handle, endpoint, interface, buffer, timeout)
        ids.add(buffer[0])
        return length

    pad.backend.intr_read = reading
    return ids


def test_the_virtual_pad_enforces_its_states():
    wire = Wire()
    assert wire.set("26 0100 ff", 256) == (0, 2)
    assert wire.set("16 00") == (0, 2)
    assert wire.set("15 00000001") == (0, 2)  # no key yet
    assert wire.set("25 00") == (1, 0)
    assert wire.set("25 00") == (1, 2)
    assert wire.set("27 01") == (0, 0)
    assert wire.set("25 07") == (0, 0x10)
    assert wire.set("24 00 01 0000 0000 2003 df01") == (0, 0x15)  # 800 is past the edge
    with pytest.raises(usb.core.USBError) as stalled:
        wire.set("21 00 00")
    assert stalled.value.errno == errno.EPIPE


@pytest.mark.parametrize(
    ("encoding", "block", "colours"),
    [
        ("00", "0100 7f", [(0, 0, 0), (255, 255, 255)]),
        ("02", "0400 f800 001f", [(255, 0, 0), (0, 0, 255)]),
        ("04", "0600 ff0000 0000ff", [(0, 0, 255), (255, 0, 0)]),
    ],
)
def test_the_virtual_pads_pixel_formats(encoding, block, colours):
    wire = Wire()
    wire.set("24" + encoding + "01 0800 0200 0900 0200")
    wire.set("26" + block, 256)
    assert wire.set("27 00") == (0, 0)
    assert [wire.virtual.screen().getpixel((x, 2)) for x in (8, 9)] == colours


def test_the_virtual_pads_reports():
    wire = Wire()
    assert wire.get(9) == H("09 2a30 1950 03ff 0320 01e0 c8 09ec 0f 0000")
    wire.set("32 03")
    wire.virtual.pen(0.5, 0.25, 1, True, 65_537)
    assert bytes(wire.device.read(0x81, 64)) == H("34 93ff 1518 0654 0001 0001")


def test_report_sizes_and_identity_are_a_real_pads(data):
    vectors = data / "hid" / "vectors"
    sizes = json.loads((vectors / "stu-540-hid-report-sizes.json").read_text())["featureReports"]
    declared = hid.Descriptor(Wire().virtual.device.report_descriptor()).features
    assert {each: sizes[str(each)] + 1 for each in declared} == declared and len(declared) == 20
    report = H((vectors / "stu-540_information_report.hex").read_text())
    information = stu.Information(stu.Reports(declared).payload(stu.INFORMATION, report))
    assert (information.model, information.firmware) == ("STU-540", (1, 0))
    assert Wire().get(8) == report


@pytest.mark.parametrize(
    ("series", "scheme", "report_id"),
    [
        (300, "DH", 0x10),
        (500, "DH", 0x31),
        (520, "DH", 0x31),
        (430, "RSA", 0x33),
        (540, "RSA", 0x33),
    ],
)
def test_pen_data_is_encrypted_by_default(rig, series, scheme, report_id):
    pad = rig(f"wacom-stu-{series}")
    ids = overhear(pad)
    pad.sign()
    assert ids - {stu.RSA_STATUS} == {report_id}
    assert pad.pad.status().detail.endswith(scheme)


def test_a_site_may_turn_encryption_off(rig):
    profile = load_profile("wacom-stu-540")
    protocol = msgspec.structs.replace(profile.protocol, encrypt=False)
    pad = rig(msgspec.structs.replace(profile, protocol=protocol))
    ids = overhear(pad)
    assert len(pad.sign().token.strokes()) == 3
    assert ids == {0x34} and "not encrypted" in pad.pad.status().detail


@pytest.mark.parametrize(
    ("name", "target", "attribute", "replacement"),
    [
        ("wacom-stu-540", simulator.RsaUnit, "piece", lambda _: H("40 04 02 40") + b"\1" * 64),
        ("wacom-stu-540", simulator.RsaUnit, "piece", lambda _: b"\x40" + bytes(67)),
        (
            "wacom-stu-540",
            simulator.RsaUnit,
            "status",
            lambda _: H("50 0282 00 00fe") + bytes(11),
        ),
        (
            "wacom-stu-540",
            simulator.RsaUnit,
            "status",
            lambda _: H("50 0282 00 0000fe") + bytes(10),
        ),
        ("wacom-stu-520", simulator, "diffie_hellman", lambda _: ((1).to_bytes(16),) * 2),
        ("wacom-stu-520", None, "prime", 23),
        ("wacom-stu-520", None, "prime", 0),
    ],
)
def test_a_failed_exchange_is_an_error(rig, monkeypatch, name, target, attribute, replacement):
    pad = rig(name)
    pad.sign()
    with monkeypatch.context() as broken:
        broken.setattr(target or pad.virtual.device, attribute, replacement)
        for _ in ("when capturing", "when connecting"):
            with pytest.raises(NoPad, match="key exchange"):
                pad.sign()
            assert not pad.pad.status().connected and not pad.virtual.device.inking
    assert pad.capture().token


def test_a_pad_that_sends_clear_text_after_an_exchange_is_refused(rig):
    pad = rig()
    pad.virtual.device.sense = lambda pen: [H("34 91ff 1000 1000 0001 0001")]
    with pytest.raises(NoPad, match="not encrypted"):
        pad.sign()


def test_early_stu_500_firmware_is_not_asked_for_sequence_numbers(rig):
    pad = rig("wacom-stu-500", lambda virtual: virtual.device.features.pop(stu.PEN_MODE))
    ids = overhear(pad)
    pad.sign()
    assert ids == {0x10}


def test_every_encoding_that_the_capability_report_offers_draws_the_same(rig):
    screens = []
    for flags in (0x01, 0x02, 0x04, 0x08):
        pad = rig(
            "wacom-stu-430", lambda v, flags=flags: setattr(v.device, "encoding_flags", flags)
        )
        pad.sign(prompt=Prompt("Withdraw 20 €"))
        screens.append(pad.pixels())
    assert all(np.array_equal(screens[0], other) for other in screens[1:])


@pytest.mark.parametrize("state", ["image", "capture", "booting"])
def test_a_pad_left_in_another_state_is_brought_back(rig, state):
    def leave(virtual):
        if state == "booting":
            virtual.device.stay_busy(4, polls=60)
        else:
            virtual.device.state = {"image": 1, "capture": 2}[state]

    pad = rig(prepare=leave)
    eventually(lambda: "firmware" in pad.pad.status().detail)
    assert len(pad.sign().token.strokes()) == 3


def signs_without_a_reset(rig, name, change):
    """Returns the rig, whose screen is checked against an unchanged pad's."""
    resets, screens = [], []

    def prepare(virtual):
        virtual.backend.reset_device = resets.append
        change(virtual.device)

    for pad in (rig(name), rig(name, prepare)):
        capture = pad.sign(on_ready=lambda pad=pad: screens.append(pad.pixels()))
        assert len(capture.token.strokes()) == 3
    assert np.array_equal(*screens) and not resets
    return pad


@pytest.mark.parametrize(
    ("series", "change"),
    [
        (300, lambda pad: pad.features.update({stu.CAPABILITY: 11})),
        (520, lambda pad: pad.features.update({stu.CAPABILITY: 11})),
        (520, lambda pad: pad.features.pop(stu.INKING_AREA)),
        (520, lambda pad: setattr(pad, "encoding_flags", 0x01)),
        (520, lambda pad: setattr(pad, "encoding_flags", 0x07)),
        (530, lambda pad: pad.features.pop(stu.START_AREA)),
        (540, lambda pad: pad.features.update({stu.IMAGE_BLOCK: 64})),
        (540, lambda pad: setattr(pad, "mute_polls", 150)),
        (540, lambda pad: setattr(pad, "key_polls", 60)),
        (540, lambda pad: setattr(pad, "mode", 2)),
    ],
    ids=[
        "a 300's short capability report",
        "a 520's short capability report",
        "no inking area",
        "only the flag for compressed colour",
        "that flag among others",
        "no image areas",
        "short image blocks",
        "status reads fail while it boots",
        "3 s over each RSA command",
        "left showing slides",
    ],
)
def test_a_pad_is_driven_by_what_it_says_of_itself(rig, series, change):
    signs_without_a_reset(rig, f"wacom-stu-{series}", change)


def test_a_key_is_awaited_without_its_notice(rig):
    def slow_and_silent(device):
        command, answer, left = device.set_feature, device.get_feature, []

        def set_feature(report):
            left.extend([1] * 80 * (report[:2] == H("40 05")))
            command(report)
            return []

        def get_feature(report_id):
            report = answer(report_id)
            if report_id in (0x40, 0x50) and left and left.pop():
                return report[:6] + H("fa") + report[7:]
            return report

        device.set_feature, device.get_feature = set_feature, get_feature

    signs_without_a_reset(rig, "wacom-stu-540", slow_and_silent)


def test_the_descriptor_is_asked_for_until_the_pad_has_booted(rig):
    def booting(virtual):
        fail(virtual.backend, "ctrl_transfer", errno.EPIPE, times=100)

    assert rig(prepare=booting).sign().token


def test_a_pad_that_cannot_encrypt_names_the_setting_and_works_with_it(rig):
    def plain(virtual):
        virtual.device.prime = 0

    with pytest.raises(NoPad, match="`encrypt = false`") as refused:
        rig("wacom-stu-520", plain).capture()
    assert "plug" not in str(refused.value)
    profile = load_profile("wacom-stu-520")
    profile = msgspec.structs.replace(profile, protocol=profile.protocol.unencrypted())
    assert rig(profile, plain).sign().token


@pytest.mark.parametrize(("report_id", "length"), [(3, None), (3, 2), (8, 4), (0x26, 3)])
def test_a_device_without_an_stus_reports_is_sent_nothing(rig, report_id, length):
    sent = []

    def odd(virtual):
        del virtual.device.features[report_id]
        virtual.device.features.update({report_id: length} if length else {})
        virtual.device.set_feature = sent.append

    with pytest.raises(NoPad, match=f"feature report {report_id:02x}.*check that the profile"):
        rig(prepare=odd).capture()
    assert not sent
