import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from paraph import write_token
from paraph.cli import main
from paraph.paper import PaperModel
from paraph.paper.model import default_model
from paraph.signature.synthetic import SyntheticSigner
from support.cards import form, signed


@pytest.fixture
def paper(capsys):
    def run(*words):
        status = main(["paper", *map(str, words)])
        out, err = capsys.readouterr()
        return status, json.loads(out) if out and "--json" in words else out, err

    return run


def test_compare_gives_a_verdict_and_a_status(paper, specimens, save):
    status, out, _ = paper("compare", *specimens[:3], "--questioned", specimens[4])
    assert status == 0
    assert out.startswith("accepted")
    assert "never authorises a transaction" in out
    status, out, _ = paper("compare", specimens[0], "--questioned", save(signed(8)), "--json")
    assert (status, out["verdict"], out["authorises_transaction"]) == (1, "rejected", False)


def test_the_picture_marks_a_strangers_strokes(paper, specimens, save, tmp_path):
    def orange(questioned):
        paper("compare", *specimens[:5], "--questioned", questioned, "-o", tmp_path / "both.png")
        pixels = np.asarray(Image.open(tmp_path / "both.png"), int)
        return (pixels[..., 0] - pixels[..., 2] > 100).sum()

    assert orange(save(signed(8))) > 10 * orange(specimens[6]) + 500


def test_a_picture_never_replaces_a_scan(paper, specimens, save):
    scan = save(signed())
    before = scan.read_bytes()
    assert paper("compare", specimens[1], "--questioned", scan, "-o", scan)[0] == 2
    assert scan.read_bytes() == before


def test_a_folder_shows_progress_and_carries_on_past_a_bad_scan(paper, specimens, save, tmp_path):
    for page in (signed(7, 20), form(), signed(8)):
        save(page)
    (tmp_path / "Thumbs.db").touch()
    status, out, err = paper("compare", specimens[0].parent, "--questioned", tmp_path, "--json")
    assert [entry.get("verdict") for entry in out] == ["accepted", None, "rejected"]
    assert "no signature" in out[1]["error"]
    assert (status, err) == (2, "comparing 3 scans...\n")


def test_a_page_and_a_box_follow_the_name(paper, specimens, save):
    path = save(signed(8), "tif", save_all=True, append_images=[form(signed(7, 3))])
    statuses = [
        paper("compare", specimens[0], "--questioned", f"{path}{place}")[0]
        for place in ("", "@2", "@2@300,500,1200,900", "@2@0,0,100,100", "@0")
    ]
    assert statuses == [2, 0, 0, 2, 2]


@pytest.mark.parametrize("division", ["rectangular", "radial", "strokes"])
def test_features_of_the_parts_add_up(paper, specimens, tmp_path, division):
    picture = tmp_path / "ink.png"
    out = paper("features", specimens[0], "--segments", division, "--binary", picture, "--json")[1]
    whole, *parts = (part["features"]["silhouette"]["area"] for part in out["parts"].values())
    assert len(parts) > 1
    assert whole == sum(parts) == (~np.asarray(Image.open(picture))).sum()


def test_help_is_light_and_a_missing_extra_is_named():
    script = """
import contextlib, sys
from paraph.cli import main
with contextlib.suppress(SystemExit):
    main(["paper", "--help"])
assert not {"numpy", "PIL", "scipy", "skimage"} & set(sys.modules)
sys.modules["skimage"] = None
sys.exit(main(["paper", "features", "card.png"]))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 2
    assert "pip install '.[paper]'" in done.stderr


def test_calibrate_then_evaluate(paper, tmp_path, monkeypatch):
    monkeypatch.setattr("paraph.lab.protocols.RANDOM_FORGERS", 1)
    monkeypatch.setattr("paraph.paper.cross_media.SAMPLES", 1)
    for signer in range(8):
        hand = SyntheticSigner(signer, arcs=16)
        for kind, write, count in (("genuine", hand.sign, 6), ("forged", hand.forge, 2)):
            folder = tmp_path / "all" / str(signer) / kind
            folder.mkdir(parents=True)
            for attempt in range(count):
                write_token(write(attempt), folder / f"{attempt}.csv")
    for signer in "01":
        shutil.copytree(tmp_path / "all" / signer, tmp_path / "two" / signer)
    path = tmp_path / "model.json"
    command = "calibrate", tmp_path / "all", "--draws", 1, "-o", path
    assert paper(*command, "--ink", tmp_path / "two")[0] == 0
    model = PaperModel.read(path)
    assert model.ink.fuser == model.fuser(1) != default_model().fuser(1)
    assert "exists" in paper(*command)[2]

    (tmp_path / "two" / "0" / "forged" / "torn.png").touch()
    _, out, err = paper("eval", tmp_path / "two", "--model", path, "--draws", 1, "--json")
    assert (out["basis"], out["model_version"]) == ("fitted_to_these_writers", model.version)
    assert out["protocols"]["mixed"]["forgeries"]["random"]["eer"] == 0
    assert "torn.png" in err


def test_real_forgeries_are_told_apart(paper, data, tmp_path, monkeypatch):
    """A guard against regressions, not a measurement: the model has seen these writers."""
    monkeypatch.setattr("paraph.lab.protocols.RANDOM_FORGERS", 2)
    for path in (data / "cedar").glob("*/*_[1-4]_*.png"):
        (tmp_path / path.parent.name).mkdir(exist_ok=True)
        shutil.copy(path, tmp_path / path.parent.name)
    out = paper("eval", tmp_path, "--draws", 2, "--json")[1]
    rates = out["protocols"]["mixed"]["forgeries"]
    assert (out["files"], out["failures_to_acquire"]) == (96, {})
    assert rates["skilled"]["eer"] < 12
    assert rates["random"]["eer"] < 2
