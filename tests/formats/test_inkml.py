import pytest

from paraph import InputError, Token, read_token
from paraph.formats import read_ink
from support.ink import assert_same

XY = '<channel name="X"/><channel name="Y"/>'
XYT = f'<traceFormat>{XY}<channel name="T"/></traceFormat>'


def ink(body):
    return f'<ink xmlns="http://www.w3.org/2003/InkML">{body}</ink>'


def test_differences_last_per_channel(read):
    token = read(ink("""<trace>10 100,'2'-3,"1 -4,0-5,* !7,!0 8</trace>"""))
    assert token.x.tolist() == [10, 12, 15, 18, 21, 0]
    assert token.y.tolist() == [100, 97, 93, 88, 7, 8]


def test_units_resolution_orientation_and_inheritance(read):
    document = ink("""
        <definitions>
          <inkSource xml:id="pad">
            <traceFormat>
              <channel name="T" units="s"/><channel name="Z"/><channel name="X" units="dev"/>
              <channel name="Y" units="cm" orientation="-ve"/><channel name="F" max="200"/>
              <intermittentChannels><channel name="S" default="T"/></intermittentChannels>
            </traceFormat>
            <channelProperties>
              <channelProperty channel="X" name="resolution" value="254" units="1/in"/>
            </channelProperties>
          </inkSource>
          <context xml:id="a" inkSourceRef="#pad"/><context xml:id="b" contextRef="#a"/>
          <context xml:id="unused"><traceFormat/></context>
        </definitions>
        <traceGroup contextRef="#b"><traceGroup>
          <trace>1 ? 10 1 50, 1.5 ? 20 2 0 F, 2 ? 30 3 0</trace>
        </traceGroup></traceGroup>""")
    expected = Token([1, 2, 3], [-10, -20, -30], [0, 500, 1000], [1, 0, 0], [0.25, 0, 0])
    assert_same(read(document), expected, 1e-9)


@pytest.mark.parametrize(
    "traces",
    [
        "<trace>1 1 0, 2 2 200</trace><trace>3 3 500</trace>",
        '<trace>1 1 0, 2 2 200</trace><trace timeOffset="500">3 3 0</trace>',
        '<trace>1 1 0, 2 2 200</trace><trace timeOffset="500">3 3 500</trace>',
        '<context><timestamp time="7000"/></context><trace>1 1 0, 2 2 200</trace>'
        '<context><timestamp time="7400"/></context><trace timeOffset="100">3 3 0</trace>',
        '<definitions><timestamp xml:id="a" timeString="2011-02-22T00:21:59.9Z"/>'
        '<timestamp xml:id="b" timestampRef="#a" timeOffset="500"/>'
        '<context xml:id="one" timestampRef="#a"/><context xml:id="two" timestampRef="#b"/>'
        '<context xml:id="heir" contextRef="#two"/></definitions>'
        '<traceGroup contextRef="#heir"><trace>3 3 0</trace></traceGroup>'
        '<trace contextRef="#one">1 1 0, 2 2 200</trace>',
        '<context><timestamp time="7000"/></context><trace>1 1 7000, 2 2 7200</trace>'
        '<context><timestamp time="7500"/></context><trace>3 3 7500</trace>',
        "".join(
            f'<context><timestamp xml:id="at{time}" time="{time}"/><traceFormat>{XY}'
            f'<channel name="T" respectTo="#at{time}"/></traceFormat></context><trace>{ink}</trace>'
            for time, ink in ((10, "1 1 20, 2 2 220"), (30, "3 3 500"))
        ),
        "<trace>3 3 500</trace><trace/><trace>1 1 0, 2 2 200</trace>",
        '<trace>1 1 0</trace><trace continuation="end">2 2 200</trace><trace>3 3 500</trace>',
    ],
)
def test_traces_share_one_clock(read, traces):
    expected = Token([1, 2, 3], [1, 2, 3], [0, 200, 500], stroke_start=[1, 0, 1])
    assert_same(read(ink(XYT + traces)), expected)


def test_each_strokes_timestamp_may_count_from_the_last(read, refusal):
    stroke = '<context><timestamp xml:id="s{}" timestampRef="#s{}" timeOffset="50"/></context>'
    strokes = [stroke.format(n, n - 1) + "<trace>1 1 0, 2 2 10</trace>" for n in range(300)]
    assert read(ink(XYT + "".join(strokes))).t[-3:].tolist() == [14_910, 14_950, 14_960]
    assert "in a circle" in refusal(ink(XYT + stroke.format(1, 1) + "<trace>1 1 0</trace>"))


def test_utf_16(read):
    assert read(ink("<trace>1 2, 3 4</trace>").encode("utf-16")).y.tolist() == [2, 4]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("", "no points"),
        ("<trace>1 2, 3</trace>", "trace 1: point 2 has 1 values"),
        ("<trace>1 2 3</trace>", "3 values for 2 channels"),
        ("<trace>1 2, ? 4</trace>", "point 2: X is '?'"),
        ("<trace>'1 2</trace>", "no point comes before"),
        ('<trace contextRef="#gone">1 2</trace>', "'gone'"),
        ('<context xml:id="a" contextRef="#a"/>', "circle"),
        ('<traceFormat><channel name="X" units="ell"/></traceFormat>', "unknown unit 'ell'"),
        ("<traceFormat/><trace>1 2</trace>", "no X or no Y"),
        (XYT + "<trace>1 1 0, 2 2 200</trace>" * 2, "overlap in time"),
        ("<trace>", "damaged or cut short"),
    ],
)
def test_refusals_name_the_cause(refusal, body, cause):
    assert cause in refusal(ink(body))


@pytest.mark.parametrize("name", ["inkmljs-ink1.xml", "inkmljs-ink2.xml"])
def test_real_files_with_no_time_channel(data, name):
    path = data / "ink" / name
    token = read_ink(path)
    assert len(token.strokes()) == path.read_text().count("<inkml:trace ")
    assert 70 < token.x.max() - token.x.min() < 100
    with pytest.raises(InputError, match="no time channel"):
        read_token(path)
