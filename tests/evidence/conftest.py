import sys
from hashlib import sha256
from types import SimpleNamespace

import pytest

from support.daemon import forged, genuine
from support.forked import Hub, Terminal

TEXT = 'Pay <b>1 250,00 €</b> to "Zoë" & co</blockquote><script>alert(1)</script>'
SUBJECT = "<i>ana</i>/../4821"


@pytest.fixture
def words_only(monkeypatch):
    """As on a plain installation. Drawing takes most of the time."""
    monkeypatch.setitem(sys.modules, "matplotlib", None)


@pytest.fixture(scope="session")
def dispute(tmp_path_factory):
    """A terminal signs alone, then joins a hub. Both are stopped by the time anyone asks."""
    folder = tmp_path_factory.mktemp("dispute")
    document = folder / "loan.pdf"
    document.write_bytes(b"the terms of the loan")
    digest = sha256(document.read_bytes()).digest()
    with (
        Hub(folder / "hub").init().start() as hub,
        Terminal(folder / "till").init().start() as terminal,
    ):
        terminal.enrol(SUBJECT)
        terminal.verify(SUBJECT, genuine(5), request_id="early")
        terminal.join(hub, "--branch", "north")
        terminal.verify(SUBJECT, genuine(6), request_id="loan", text=TEXT, document_sha256=digest)
        hidden = {"text": "two\nlines \u202e", "allow_undisplayed": True}
        terminal.verify(SUBJECT, forged(0), request_id="forged", **hidden)
        terminal.verify(SUBJECT, genuine(6), request_id="replayed")
        terminal.enrol("bo", signer=8)
        terminal.sync()
        adapted = terminal.template(SUBJECT).adapted_references
        terminal.enrol(SUBJECT, signer=9, replace=True)
        key_through_hub = hub.run("--terminal", "till", "evidence", "key")

    def export(*filters):
        files = hub.json("evidence", "export", *filters, "--out", folder / "records")["files"]
        return folder / files[0]

    def pem(name, text):
        (folder / name).write_text(text)
        return folder / name

    return SimpleNamespace(
        hub=hub,
        terminal=terminal,
        subject=SUBJECT,
        text=TEXT,
        document=document,
        adapted=adapted,
        ca=hub.folder / "ca.pem",
        key_through_hub=key_through_hub,
        terminal_key=pem("terminal.pem", terminal.run("evidence", "key")),
        bank_key=pem("bank.pem", hub.evidence_key),
        first_bank_key=pem("first-bank.pem", terminal.evidence_key),
        enrolment=export("--subject", "bo"),
        **{name: export("--request", name) for name in ("early", "loan", "forged", "replayed")},
    )
