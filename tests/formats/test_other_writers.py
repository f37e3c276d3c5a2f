"""Files as other programs write them: each is read rightly, or refused with the cause."""

import json

import numpy as np
import pytest

from paraph import InputError, Token, read_token
from paraph.cli import main
from paraph.formats import serialise
from support.ink import assert_same, scribble

# Three strokes of twelve points, 5 ms apart, with 100 ms between strokes.
ROWS = [(s, 10 * s + i % 5, i * i % 7, 155 * s + 5 * i) for s in range(3) for i in range(12)]
STARTS = [0, 12, 24]


def table(header, row):
    return "\n".join([header, *(",".join(map(str, row(*each))) for each in ROWS)])


def points(point):
    strokes = ([point(*row[1:]) for row in ROWS if row[0] == stroke] for stroke in range(3))
    return json.dumps([{"points": stroke} for stroke in strokes])


def starts(token):
    return np.flatnonzero(token.stroke_start).tolist()


@pytest.mark.parametrize("name", ["stroke", "Stroke ID", "strokeIndex", "stroke #", "trace_no"])
@pytest.mark.parametrize("label", [str, lambda s: s + 1, lambda s: "cab"[s]])
def test_a_column_that_numbers_strokes(read, name, label):
    assert starts(read(table(f"x,y,t,{name}", lambda s, x, y, t: (x, y, t, label(s))))) == STARTS


@pytest.mark.parametrize("name", ["stroke", "pen_up", "button", "Event"])
def test_another_column_that_marks_strokes_is_named(read, refusal, name):
    def row(s, x, y, t):
        return x, y, t, int(t == 155 * s), int(t != 155 * s)

    assert f"column '{name}' seems to mark" in refusal(table(f"x,y,t,{name},note", row))
    assert len(read(table(f"x,y,t,{name},pen_down", row)).strokes()) == 3


def test_columns_that_only_sound_like_strokes_are_passed_over(read):
    assert len(read(table("x,y,t,pen_colour,pen_tilt", lambda s, x, y, t: (x, y, t, 1, t)))) == 36


@pytest.mark.parametrize(
    ("clock", "cause"),
    [
        (lambda t: 1.7e12 + t // 155 * 155 + t % 155 / 1000, "runs in seconds"),
        (lambda t: t * 1000, "runs in a smaller unit"),
        (lambda t: t % 155, "starts again with each stroke"),
    ],
)
def test_a_clock_that_is_not_one_in_milliseconds(refusal, clock, cause):
    assert cause in refusal(table("stroke,x,y,t", lambda s, x, y, t: (s, x, y, clock(t))))
    assert cause in refusal(points(lambda x, y, t: {"x": x, "y": y, "time": clock(t)}))


def test_reports_that_come_in_batches_are_no_wrong_clock(read):
    t = [number // 4 * 20 + number % 4 / 100 for number in range(80)]
    assert read(serialise(Token(np.sin(t), np.cos(t), t), "csv")).t.tolist() == t


@pytest.mark.parametrize(("time", "pressure"), [("time", "pressure"), ("timestamp", "force")])
def test_force_over_one_is_scaled_and_not_cut(read, time, pressure):
    token = read(points(lambda x, y, t: {"x": x, "y": y, time: t, pressure: 1 + y / 4}))
    assert (starts(token), token.t[-1]) == (STARTS, 365)
    assert token.pressure == pytest.approx([(1 + y / 4) / 2 for _, _, y, _ in ROWS])


def test_jsignature(read, refusal):
    token = read('[{"x": [0, 96], "y": [0, 48]}, {"x": [192], "y": [0]}]')
    assert_same(token, Token([0, 25.4, 50.8], [0, 12.7, 0], [0] * 3, stroke_start=[1, 0, 1]), 1e-9)
    for other in ('[{"x": [0, 1], "y": [0]}]', '[{"lx": 1, "ly": 2}]', '{"lines": []}'):
        assert "jSignature's native data" in refusal(other)


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("to", ["csv", "json"])
def test_utf_16(read, refusal, to, encoding):
    text = serialise(scribble(1), to).decode()
    assert_same(read(("\ufeff" + text).encode(encoding)), read(text))
    assert "UTF-16" in refusal(text.encode(encoding))


@pytest.mark.parametrize("end", ["\r\n", "\n", "\r", "  \r\n"])
def test_a_sigstring_before_its_hex_coding(read, end):
    lines = ["3", "2", "0 410", "410 820", "820 0", "0", "2"]
    assert_same(read(end.join(lines)), read("\r\n".join([*lines, ""]).encode().hex()))
    assert starts(read(end.join(lines))) == [0, 2]


def test_bare_columns_are_timed_only_by_a_given_rate(tmp_path, refusal):
    (path := tmp_path / "a.hwr").write_text("100 300 1023\n300 200 0\n200 100 341\n")
    with pytest.raises(InputError, match="--rate HZ"):
        read_token(path)
    assert main(["convert", str(path), str(tmp_path / "a.csv"), "--rate", "200"]) == 0
    expected = Token([1, 3, 2], [0, 1, 2], [0, 5, 10], [1, 0, 1], [1, 0, 1 / 3])
    assert_same(read_token(tmp_path / "a.csv"), expected, 1e-9)
    for file, rate in ((path, 0), (path, float("nan")), (tmp_path / "a.csv", 200)):
        with pytest.raises(InputError, match="a rate is"):
            read_token(file, rate_hz=rate)
    assert "only rises, as time would" in refusal("5 7 0\n3 9 10\n4 2 20\n")


@pytest.mark.parametrize("header", [b"\1" * 65, b"SDI\0 by a vendor" + bytes(100_000)], ids=len)
def test_a_vendors_header_may_have_any_length(read, refusal, header):
    record = serialise(scribble(1), "iso")
    assert_same(read(header + record + b"\xff" * 9), read(record))
    assert "several" in refusal(header + record + header + record)
