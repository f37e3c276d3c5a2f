import re
from datetime import UTC, datetime, timedelta
from hashlib import sha256
from pathlib import Path

import pytest

from paraph.store.vault import Vault
from support.forked import Terminal


@pytest.mark.parametrize("place", ["hub", "terminal"])
def test_records_are_found_by_subject_request_and_date(dispute, place):
    def found(*filters):
        return getattr(dispute, place).json("evidence", "list", *filters)

    requests = [each["request_id"] for each in found("--subject", dispute.subject)]
    assert requests[:5] == ["", "early", "loan", "forged", "replayed"]
    assert [each["action"] for each in found("--subject", "bo")] == ["enrol"]
    (loan,) = found("--request", "loan")
    assert (loan["subject"], loan["outcome"], loan["held"]) == (dispute.subject, "accepted", True)

    day = datetime.fromtimestamp(loan["at"]["unix_ms"] / 1000, UTC).date()
    assert loan in found("--date", day)
    assert loan in found("--since", day, "--until", day)
    assert loan not in found("--since", day + timedelta(1))
    assert loan not in found("--until", day - timedelta(1))
    dated = getattr(dispute, place).cli(
        "evidence", "list", "--request", "loan", "--until", "2001-01-01"
    )
    assert ("1 more records" in dated.err) == (not loan["at"]["trusted"])
    assert not found("--until", "1969-12-31")
    assert not found("--subject", "bo", "--request", "loan")


def test_terminal_and_hub_export_the_same_files_and_name_no_subject(dispute, tmp_path):
    paths = dispute.terminal.run("evidence", "export", "--out", tmp_path / "new").splitlines()
    assert len(paths) == 7
    for path in map(Path, paths):
        assert re.fullmatch(r"[0-9a-f]{8}-\d{6}-[0-9a-f]{8}\.evidence", path.name)
        assert dispute.subject.encode() not in path.read_bytes()
        assert path.stat().st_mode & 0o077 == 0
    assert (tmp_path / "new" / dispute.loan.name).read_bytes() == dispute.loan.read_bytes()


def test_exporting_nothing_fails(dispute, tmp_path):
    result = dispute.hub.cli("evidence", "export", "--subject", "nobody", "--out", tmp_path / "x")
    assert (result.status, "no evidence matches" in result.err) == (2, True)
    assert not (tmp_path / "x").exists()


@pytest.mark.parametrize("words", [("--subject", ""), ("--date", "01/02/2026")])
def test_an_empty_or_ambiguous_filter_is_refused(dispute, words):
    with pytest.raises(SystemExit, match="2"):
        dispute.hub.cli("evidence", "list", *words)


def test_a_record_that_is_gone_is_not_passed_over_in_silence(tmp_path):
    with Terminal(tmp_path / "t").init().start() as terminal:
        terminal.enrol("ana")
    vault = Vault(terminal.folder, "terminal")
    vault.db.rows("UPDATE audit SET evidence = NULL")
    vault.close()
    assert [each["held"] for each in terminal.json("evidence", "list")] == [False]
    assert "past their retention" in terminal.cli("evidence", "export", "--out", tmp_path).err


def test_records_are_found_by_their_document(dispute):
    digest = sha256(dispute.document.read_bytes()).hexdigest()
    for words in (("--document", dispute.document), ("--document-sha256", digest)):
        found = dispute.hub.json("evidence", "list", *words)
        assert [each["request_id"] for each in found] == ["loan"]
