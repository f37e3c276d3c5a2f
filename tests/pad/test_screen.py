import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from paraph.pad.errors import CannotDisplay, CaptureCancelled
from paraph.pad.pad import Labels, Outcome, Prompt
from paraph.pad.profiles import all_profiles
from paraph.pad.screen.frames import Screen
from paraph.pad.screen.text import font, wrap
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


@settings(max_examples=60)
@given(st.text("WAVfij1 ,€ЖΩ\n\u00a0", max_size=200), st.integers(11, 30))
def test_wrapping_loses_nothing_and_overflows_nothing(text, size):
    lines = wrap(text, size, 300)
    assert "".join("".join(lines).split()) == "".join(text.split())
    assert all(font(size).getlength(line.rstrip(), mode="1") <= 303 for line in lines)


def test_an_amount_is_not_broken_across_lines():
    for width in range(100, 300, 7):
        assert any("1 250,00 €" in line for line in wrap(WITHDRAWAL, 14, width))


@pytest.mark.parametrize(
    "text",
    ["Ανάληψη 20 €", "Снятие 20 ₽ з рахунку ґї", "Zażółć Việt e\u0301", "a\r\nb", "1\u202f250"],
)
def test_latin_greek_and_cyrillic_are_shown(text):
    assert Screen((396, 100), Labels()).prompt(Prompt(text, require_display=True))[1]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Pay 取", "U\\+53D6 is not in the pad's font"),
        ("Pay \u202e001", "formatting"),
        ("1\u200b0", "formatting"),
        ("1\x080", "control"),
        ("1\r0", "control"),
        ("\ud800", "control"),
        ("שלום", "right to left"),
        ("8\u0338", "combining"),
        ("\u2800", "font"),
        ("x" * 4001, "4,000 characters"),
        ("x\n" * 400, "pages"),
    ],
    ids=range(11),
)
def test_text_that_cannot_be_shown_whole_is_not_shown_at_all(text, cause):
    screen = Screen((800, 480), Labels())
    with pytest.raises(CannotDisplay, match=cause):
        screen.prompt(Prompt(text))
    allowed = screen.prompt(Prompt(text, allow_undisplayed=True))
    assert allowed == screen.prompt(Prompt("\0", allow_undisplayed=True)) and not allowed[1]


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
