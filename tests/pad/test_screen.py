from types import SimpleNamespace

import msgspec
import numpy as np
import pytest

from paraph.pad.errors import CannotDisplay, CaptureCancelled, CaptureTimeout
from paraph.pad.pad import Labels, Outcome, Prompt
from paraph.pad.profiles import all_profiles
from paraph.pad.screen.frames import Screen
from paraph.portable.capture import CANCEL, CLEAR, OK
from support.daemon import eventually

DRAWING = [profile for profile in all_profiles() if profile.screen]
SIZES = sorted({profile.screen for profile in DRAWING})
WITHDRAWAL = "Withdraw 1 250,00 € from account ...4821"
TERMS = " ".join(f"Clause {number} binds the customer." for number in range(30))


def dark(frame):
    bits = np.frombuffer(frame.bits, np.uint8).reshape(frame.height, -1)
    return np.unpackbits(bits, axis=1, count=frame.width) == 0


def shows(pad, frame):
    return np.array_equal(pad.pixels()[..., 0] == 0, dark(frame))


def customer(pad, *actions):
    """Does one action for each page that comes up. Returns the screens that they saw."""
    counter, remaining, seen = pad.backend.counter, list(actions), []
    invite = counter.invite

    def react():
        invite()
        seen.append(pad.pixels()[..., 0] == 0)
        remaining.pop(0)()

    counter.invite = react
    return seen


@pytest.mark.parametrize("profile", DRAWING, ids=lambda profile: profile.name)
def test_the_pad_shows_the_frame_for_a_tenth_of_a_full_colour_frames_transfers(rig, profile):
    pad, counts = rig(profile), []
    pad.sign()
    frame = Screen(profile.screen, Labels()).prompt(Prompt(WITHDRAWAL))[0][0]
    before = pad.backend.control_transfers

    def look():
        counts.append(pad.backend.control_transfers - before)
        assert shows(pad, frame)

    pad.sign(prompt=Prompt(WITHDRAWAL), on_ready=look)
    bytes_a_transfer = 8 if profile.name.startswith("topaz") else 253
    assert 0 < counts[0] <= frame.width * frame.height * 3 / bytes_a_transfer / 10


def test_clear_wipes_the_ink_and_starts_the_token_afresh(rig):
    pad, clears = rig(), []
    seen = customer(
        pad,
        lambda: (pad.touch((0.1, 0.5), (0.9, 0.5)), pad.press(CLEAR)),
        lambda: (pad.press(OK), pad.touch((0.2, 0.3), (0.3, 0.4), (0.4, 0.3)), pad.press(OK)),
    )
    token = pad.capture(on_clear=lambda: clears.append(1)).token
    assert token.x == pytest.approx([21.6, 32.4, 43.2])
    assert clears == [1] and np.array_equal(*seen)


def test_the_customer_can_cancel(rig):
    pad = rig("wacom-stu-300")
    with pytest.raises(CaptureCancelled, match="pressed Cancel"):
        pad.capture(on_ready=lambda: pad.press(CANCEL))


@pytest.mark.parametrize("name", ["wacom-stu-300", "wacom-stu-540"])
def test_long_text_is_paged_and_cannot_be_signed_before_its_end(rig, name):
    pad = rig(name)
    frames, _ = Screen(pad.profile.screen, Labels()).prompt(Prompt(TERMS))
    assert len(frames) > 2
    seen = customer(
        pad,
        lambda: (pad.touch((0.1, 0.5), (0.2, 0.5)), pad.press(OK)),
        lambda: pad.press(CLEAR),
        *[pad.press] * (len(frames) - 1),
        lambda: (pad.touch((0.3, 0.3), (0.3, 0.4), (0.3, 0.5)), pad.press(OK)),
    )
    capture = pad.capture(Prompt(TERMS, require_display=True))
    assert capture.text_displayed and len(capture.token) == 3
    for screen, frame in zip(seen, frames[:2] + frames, strict=True):
        assert np.array_equal(screen, dark(frame))


def test_a_played_file_pages_through_the_text(rig):
    assert rig().sign(prompt=Prompt(TERMS, require_display=True)).text_displayed


@pytest.mark.parametrize("size", SIZES)
def test_changing_any_word_changes_what_is_seen(size):
    screen, words = Screen(size, Labels()), ["Wide" * 15, *TERMS.split()[:45]]
    frames = screen.prompt(Prompt(" ".join(words)))[0]
    for at in range(0, len(words), 5):
        changed = [*words[:at], words[at][:-1] + "x", *words[at + 1 :]]
        assert screen.prompt(Prompt(" ".join(changed)))[0] != frames


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Pay \U00030000", "U\\+30000 is in none of the pad's fonts"),
        ("Pay \u202e001", "overrides the direction"),
        ("שלם \u202d001", "overrides the direction"),
        ("1\x080", "control"),
        ("\ud800", "control"),
        ("8\u0338", "combining"),
        ("3\u200d\u0338", "combining"),
        ("x" + "\u0301" * 9, "combining"),
        ("\u2800", "font"),
        ("\u3164", "font"),
        ("x" * 4001, "4,000 characters"),
        ("x\n" * 400, "pages"),
    ],
    ids=range(12),
)
def test_text_that_cannot_be_shown_whole_is_refused_unless_that_is_allowed(text, cause):
    screen = Screen((800, 480), Labels())
    with pytest.raises(CannotDisplay, match=cause):
        screen.prompt(Prompt(text))
    allowed = screen.prompt(Prompt(text, allow_undisplayed=True))
    assert allowed == screen.prompt(Prompt("\0", allow_undisplayed=True)) and not allowed[1]


def test_turning_a_page_restarts_the_timeout(rig, monkeypatch):
    pad, pages, now_s = rig("wacom-stu-300"), [], [0]
    monkeypatch.setattr("paraph.pad.dialogue.time", SimpleNamespace(monotonic=lambda: now_s[0]))

    def read_for(seconds):
        def turn(page, count):
            pages.append((page, count))
            now_s[0] += seconds

        return pad.sign(prompt=Prompt(TERMS), timeout_s=30, on_page=turn)

    assert read_for(20).text_displayed and now_s[0] > 60
    assert pages == [(page + 1, len(pages)) for page in range(len(pages))]
    with pytest.raises(CaptureTimeout):
        read_for(31)


def test_labels_follow_the_request_and_the_sites_own_come_first(rig):
    own, swiss = Labels(ok="Fertig"), Labels(clear="Neu")
    translations = {"de-CH": swiss, "el": Labels(ok="Ναι")}
    pad = rig(language="de", labels=own, translations=translations)
    for tag, shipped, labels in [
        ("", "de", own),
        ("de-AT", "de", own),
        ("DE-ch", "de", swiss.over(own)),
        ("sw", "de", own),
        ("en-GB", "en", Labels()),
        ("el", "en", translations["el"]),
        ("fr-CA", "fr", Labels()),
    ]:
        screen, seen = Screen((800, 480), labels, shipped), []
        frame = screen.prompt(Prompt(WITHDRAWAL))[0][0]
        prompt = Prompt(WITHDRAWAL, language=tag)
        pad.sign(prompt=prompt, on_ready=lambda s=seen, f=frame: s.append(shows(pad, f)))
        assert seen == [True], tag
    pad.pad.finish(Outcome.ACCEPTED)
    eventually(lambda: shows(pad, screen.resting(Outcome.ACCEPTED)))


@pytest.mark.parametrize("size", SIZES)
def test_every_state_has_its_own_screen(size):
    screen = Screen(size, Labels())
    screen.check_labels()
    prompts = [
        Prompt(),
        Prompt(again=True),
        Prompt(sample=1, samples=5),
        Prompt(sample=2, samples=5),
    ]
    frames = [screen.prompt(prompt)[0][0] for prompt in prompts]
    frames += [screen.resting(outcome) for outcome in (None, *Outcome)]
    assert len(set(frames)) == len(frames)


def test_the_outcome_gives_way_to_the_idle_screen_in_the_sites_words(rig):
    labels = msgspec.toml.decode('idle = "Καλώς ήρθατε"\naccepted = "Спасибо"', type=Labels)
    pad, screen = rig(labels=labels), Screen((800, 480), labels)
    assert screen.resting(None) != Screen((800, 480), Labels()).resting(None)
    pad.sign()
    pad.pad.finish(Outcome.ACCEPTED)
    for outcome in (Outcome.ACCEPTED, None):
        eventually(lambda outcome=outcome: shows(pad, screen.resting(outcome)))


def test_bad_labels_are_refused_at_the_start(rig):
    with pytest.raises(msgspec.ValidationError, match="okay"):
        msgspec.toml.decode('okay = "Ja"', type=Labels)
    with pytest.raises(CannotDisplay, match="U\\+0007"):
        rig(labels=Labels(ok="\a"))
    for name in ("cancel", "back", "page", "sign", "sign_again"):
        with pytest.raises(CannotDisplay, match="does not fit"):
            rig("wacom-stu-300", labels=Labels(**{name: "Unterschriftsvorgang " * 5}))
