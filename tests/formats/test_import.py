import json
import os

import pytest

from paraph import write_token
from paraph.signature.synthetic import SyntheticSigner
from support.daemon import Terminal, forged, genuine, refused


@pytest.fixture(scope="module")
def terminal(tmp_path_factory):
    with Terminal(tmp_path_factory.mktemp("import") / "terminal") as terminal:
        yield terminal.init().start()


def fill(folder, count=5, signer=7):
    folder.mkdir()
    for attempt in range(count):
        suffix = ("csv", "iso", "inkml")[attempt % 3]
        write_token(SyntheticSigner(signer).sign(attempt), folder / f"{attempt}.{suffix}")


def imported(terminal, *words):
    result = terminal.cli("import", *words, "--json")
    summary = json.loads(result.out)
    assert result.status == bool(summary["refused"])
    reasons = {(entry["subject"], entry["file"]): entry["reason"] for entry in summary["refused"]}
    return summary["imported"], reasons


def test_dry_run_import_and_replace(terminal, tmp_path):
    fill(tmp_path / "ada")
    assert imported(terminal, tmp_path, "--dry-run") == (["ada"], {})
    with refused("NOT_FOUND"):
        terminal.template("ada")

    assert imported(terminal, tmp_path) == (["ada"], {})
    assert terminal.verdict("ada", genuine(9)) == "accepted"
    assert terminal.verdict("ada", forged(0)) != "accepted"

    first = terminal.template("ada").enrolment.id
    for options in ([], ["--dry-run"]):
        subjects, reasons = imported(terminal, tmp_path, *options)
        assert not subjects
        assert "replace" in reasons["ada", None]
    assert terminal.template("ada").enrolment.id == first
    assert imported(terminal, tmp_path, "--replace") == (["ada"], {})
    assert terminal.template("ada").enrolment.id != first


def test_nothing_bad_stops_the_rest(terminal, tmp_path):
    fill(tmp_path / "few", 2)
    fill(tmp_path / os.fsdecode(b"odd\xff"))
    fill(mixed := tmp_path / "mixed", 11)
    (mixed / "0-copy.csv").write_bytes((mixed / "1.iso").read_bytes())
    (mixed / "0-cut.iso").write_bytes((mixed / "1.iso").read_bytes()[:99])
    (mixed / "0-still.csv").write_text("x,y\n1,2\n3,4\n")
    (mixed / "Thumbs.db").touch()
    os.mkfifo(mixed / "0-pipe")
    (tmp_path / "notes.txt").touch()

    subjects, reasons = imported(terminal, tmp_path)
    assert subjects == ["few", "mixed"]
    expected = {
        (None, "notes.txt"): "not in a subject's folder",
        ("mixed", "0-cut.iso"): "cut short",
        ("mixed", "0-pipe"): "not a plain file",
        ("mixed", "0-still.csv"): "no timing",
        ("mixed", "1.iso"): "a copy",
        ("mixed", "10.iso"): "first 10",
        ("odd\udcff", None): "not plain text",
    }
    assert reasons.keys() == expected.keys()
    assert all(cause in reasons[place] for place, cause in expected.items())
    assert "refused mixed/0-cut.iso: " in terminal.cli("import", tmp_path).out


def test_a_teller_is_stopped_at_once(terminal, tmp_path):
    fill(tmp_path / "grace")
    socket = terminal.folder / "manager.sock"
    hidden = socket.rename(socket.with_name("hidden"))  # as it is to a teller
    try:
        result = terminal.cli("import", tmp_path)
    finally:
        hidden.rename(socket)
    assert result.status == 2
    assert "manager" in result.err
    with refused("NOT_FOUND"):
        terminal.template("grace")


def test_a_folder_of_loose_files_is_explained(terminal, tmp_path):
    fill(tmp_path / "ada")
    result = terminal.cli("import", tmp_path / "ada")
    assert result.status == 2
    assert "no sub-folders" in result.err
