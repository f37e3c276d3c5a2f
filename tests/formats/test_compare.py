import json
import re
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

import paraph
from paraph.cli import main
from paraph.render.figures import INK, REFERENCE
from support.ink import scribble

A, B = scribble(1, 200), scribble(2, 150, hover=False)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    paraph.write_token(A, "a.csv")
    paraph.write_token(B, "b.csv")


def test_the_distance_is_the_matchers_and_the_path_runs_forward(capsys):
    assert main(["compare", "a.csv", "b.csv", "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert report["distance"] == paraph.match(paraph.build_template([A]), B).distance
    assert report["path"][-1] == pytest.approx([199, 149], abs=2)
    assert (np.diff(report["path"], axis=0) >= 0).all()


def test_a_signature_aligns_with_itself_along_the_diagonal(capsys):
    assert main(["compare", "a.csv", "a.csv"]) == 0
    rows = [line for line in capsys.readouterr().out.splitlines() if line.startswith("|")]
    starts = [row.index("*") for row in rows]
    assert starts == pytest.approx(np.linspace(59, 0, 15), abs=3)


def test_a_picture_shows_a_copy_at_half_the_size_and_three_times_the_duration():
    copy = paraph.Token(A.x / 2, A.y / 2, A.t * 3, A.pen_down, stroke_start=A.stroke_start)
    paraph.write_token(copy, "copy.csv")
    for name in ("both.svg", "both.png"):
        assert main(["compare", "a.csv", "copy.csv", "-o", name]) == 0
    picture = ElementTree.parse("both.svg")
    texts = {each.text for each in picture.findall(".//{*}text")}
    assert {"A", "B", "x (mm)", "time (s)", "Matching points", "The warping path"} <= texts

    def across(axes, colour):
        paths = picture.findall(f".//*[@id='{axes}']//{{*}}path[@clip-path]")
        steps = " ".join(each.get("d") for each in paths if colour in each.get("style"))
        return np.ptp([float(x) for x in re.findall(r"[ML] (\S+)", steps)])

    assert across("axes_1", INK) / across("axes_1", REFERENCE) == pytest.approx(1 / 2, rel=0.05)
    assert across("axes_2", INK) / across("axes_2", REFERENCE) == pytest.approx(3, rel=0.05)
    colours = {f"#{bytes(rgba[:3]).hex()}" for _, rgba in Image.open("both.png").getcolors(1 << 16)}
    assert {INK, REFERENCE} <= colours


def test_without_the_extra_only_the_picture_is_refused(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert main(["compare", "a.csv", "b.csv"]) == 0
    assert main(["compare", "a.csv", "b.csv", "-o", "both.png"]) == 2
    assert "pip install '.[report]'" in capsys.readouterr().err


def test_refusals(tmp_path, capsys):
    (tmp_path / "still.csv").write_text("x,y\n1,2\n3,4\n")
    assert main(["compare", "a.csv", "still.csv"]) == 2
    assert "still.csv: the file has no timing" in capsys.readouterr().err
    assert main(["compare", "a.csv", "b.csv", "-o", "both.gif"]) == 2
    assert ".png or .svg" in capsys.readouterr().err
