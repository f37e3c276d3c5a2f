import json
import os
import re
import subprocess
import sys
from hashlib import sha256
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from cryptography.hazmat.primitives import serialization

from paraph import build_template, match, read_token
from paraph.crypto.signing import EVIDENCE, Signer
from paraph.evidence.comparison import Trace, differences, pair
from paraph.evidence.opening import open_record, read_bank_key
from paraph.evidence.record import BadEvidence, EvidenceRecord
from paraph.evidence.report import render
from paraph.signature.codec import decode_token
from paraph.signature.model import default_model, shipped_model
from paraph.signature.synthetic import SyntheticSigner
from paraph.signature.token import Token
from support.daemon import genuine, paraph


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.texts = set(), set(), []
        self.feed(html)
        self.text = "\n".join(self.texts)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.texts.append(data)

    def row(self, name):
        return self.texts[self.texts.index(name) + 1]


@pytest.fixture
def opened(dispute, tmp_path):
    def run(record, *words):
        keys = ("--key", dispute.first_bank_key, "--key", dispute.bank_key)
        result = paraph("evidence", "open", record, *keys, "--out", tmp_path, "--json", *words)
        assert result.status == 0, result
        report, *tokens = map(Path, json.loads(result.out)["files"])
        assert report.stat().st_mode & 0o077 == 0
        return Page(report.read_text()), [*map(read_token, tokens)]

    return run


def test_the_token_and_report_outlive_the_template(dispute, opened):
    assert dispute.adapted  # and it has been replaced since
    page, (token,) = opened(dispute.loan, "--ca", dispute.ca, "--document", dispute.document)
    signed = decode_token(genuine(6))
    ink, written = token.pen_down, signed.pen_down
    assert np.ptp(token.x[ink] - signed.x[written]) < 0.03
    assert np.abs(token.pressure[ink] - signed.pressure[written]).max() < 0.002

    assert page.row("Computed again").startswith(page.row("Distance").split()[0] + ",")
    assert float(page.row("Distance").split()[0]) < float(page.row("Accepted below"))
    assert (page.row("Model version"), page.row("Pressure")) == (
        default_model().version,
        "compared",
    )
    assert page.row("Document").endswith("matches loan.pdf")
    for part in ("by speed", "by pressure", "x-t", "y-t", "p-t", "warping path", "virtual pad"):
        assert part in page.text
    assert "Enrolled 5" in page.text
    assert "was not checked" not in page.text


def test_each_record_holds_the_references_of_its_day(dispute, opened):
    assert len(opened(dispute.early, "--references")[1]) == 1 + 5
    assert len(opened(dispute.forged, "--references")[1]) == 1 + 5 + dispute.adapted


def test_the_report_fetches_nothing_and_text_stays_text(dispute, opened):
    page, _ = opened(dispute.loan)
    assert dispute.text in page.texts
    assert page.row("Subject") == dispute.subject
    assert not page.tags & {"script", "b", "i", "link", "img"}
    assert not page.attributes & {"src", "href"}
    assert "Who made this record was not checked" in page.text
    assert "two\nlines [U+202E]" in opened(dispute.forged)[0].texts


def test_enrolments_and_unscored_attempts_open(dispute, opened):
    page, tokens = opened(dispute.enrolment)
    assert (len(tokens), page.row("Outcome")) == (5, "enrolled")
    assert "was not scored" in opened(dispute.replayed)[0].text


def test_a_mere_dot_and_ink_with_no_pressure_are_drawn(dispute):
    record = open_record(
        EvidenceRecord.read(dispute.loan), [read_bank_key(dispute.bank_key, input)]
    )
    record.content.ClearField("judgement")
    flat = Token(record.token.x, record.token.y, record.token.t, record.token.pen_down)
    for token in (Token([1], [1], [0]), flat):
        html = render(record._replace(token=token), None, None)
        assert "No pressure was recorded" in html
        assert not re.search(r"\b(nan|inf)\b", html)


@pytest.mark.parametrize("shipped", [True, False])
def test_a_distance_is_computed_again_only_under_its_own_model(dispute, shipped):
    record = open_record(
        EvidenceRecord.read(dispute.loan), [read_bank_key(dispute.bank_key, input)]
    )
    model = default_model("evp+mev+r2")
    record.content.judgement.model_version = model.version if shipped else "a-banks-own"
    template = build_template(record.enrolled, adapted=record.adapted, model=model)
    expected = f"{match(template, record.token).distance:.4g}," if shipped else "no:"
    assert Page(render(record, None, None)).row("Computed again").startswith(expected)


def test_the_threshold_is_computed_again_from_the_ways_and_a_near_miss(dispute):
    record = open_record(
        EvidenceRecord.read(dispute.loan), [read_bank_key(dispute.bank_key, input)]
    )
    judgement = record.content.judgement
    alone = judgement.accept_below
    assert Page(render(record, None, None)).row("Computed again").endswith(f" {alone:.4g}")
    judgement.ways, judgement.first_distance, judgement.first_accept_below = 2, 1.2, 1
    page = Page(render(record, None, None))
    assert page.row("Computed again").endswith(f" {alone / 2**0.15 * 1.03**2 / 1.2:.4g}")
    assert page.row("Near miss before it").startswith("distance 1.2,")


def test_evidence_of_the_first_release_is_computed_under_the_model_of_its_day(dispute):
    record = open_record(
        EvidenceRecord.read(dispute.loan), [read_bank_key(dispute.bank_key, input)]
    )
    version = record.content.judgement.model_version = "svc2004-8ef401f1"
    template = build_template(record.enrolled, adapted=record.adapted, model=shipped_model(version))
    again = Page(render(record, None, None)).row("Computed again")
    assert again.startswith(f"{match(template, record.token).distance:.4g},")
    assert again.endswith("accepted, with a threshold of 0.8972")


def test_the_wrong_key_or_document_opens_nothing(dispute, tmp_path):
    for saying, *words in (
        ("sealed to another key", "--key", dispute.first_bank_key),
        ("not the bank's", "--key", dispute.ca),
        ("not the one", "--key", dispute.bank_key, "--document", dispute.ca),
    ):
        result = paraph("evidence", "open", dispute.loan, "--out", tmp_path, *words)
        assert (result.status, saying in result.err) == (2, True)
    assert not list(tmp_path.iterdir())


def test_a_key_with_a_passphrase(dispute, tmp_path):
    key = read_bank_key(dispute.bank_key, input)
    locked = serialization.BestAvailableEncryption(b"sesame")
    path = tmp_path / "locked.pem"
    path.write_bytes(
        key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, locked)
    )
    assert read_bank_key(path, lambda: "sesame").public_key() == key.public_key()
    with pytest.raises(ValueError, match="not the passphrase"):
        read_bank_key(path, lambda: "barley")


def test_sealed_ink_cannot_be_moved_to_another_terminals_record(dispute):
    statement, stranger = EvidenceRecord.read(dispute.loan).statement, Signer(os.urandom(32))
    statement.terminal_key = stranger.public_key
    moved = stranger.sign(EVIDENCE, statement.SerializeToString()).SerializeToString()
    with pytest.raises(BadEvidence, match="another record"):
        open_record(EvidenceRecord.parse(moved), [read_bank_key(dispute.bank_key, input)])


def test_disagreement_is_marked_where_it_is():
    signer = SyntheticSigner(7)
    token, references = signer.sign(6), [Trace(signer.sign(n)) for n in range(5)]
    altered = (token.t > 1000) & (token.t < 1400)
    lighter = np.where(altered, token.pressure * 0.3, token.pressure)
    trace = Trace(Token(token.x, token.y, token.t, token.pen_down, lighter))
    found = differences([pair(reference, trace) for reference in references], trace)
    marked, altered = found["pressure"].amount > found["pressure"].usual, altered[trace.samples]
    assert marked[altered].mean() > 0.9
    assert marked[~altered].mean() < 0.15
    assert (found["shape"].amount > found["shape"].usual).mean() < 0.15


def test_the_manuals_example_opens_a_record_without_paraph(dispute, tmp_path):
    root = Path(__file__).parents[2]
    (example,) = re.findall(r"```python\n(.*?)```", (root / "docs/evidence.md").read_text(), re.S)
    protos = [f"paraph/v1/{name}.proto" for name in ("common", "evidence")]
    protoc = [sys.executable, "-m", "grpc_tools.protoc", f"-I{root / 'proto'}", "--python_out=."]
    subprocess.run([*protoc, *protos], cwd=tmp_path, check=True)
    (tmp_path / "paraph/__init__.py").touch()  # so that it hides the installed package
    (tmp_path / "example.py").write_text(example)
    files = (dispute.loan, dispute.terminal_key, dispute.bank_key)
    out = subprocess.check_output([sys.executable, "example.py", *files], cwd=tmp_path)
    printed = json.loads(out)
    assert (printed["subject"], printed["text"]) == (dispute.subject, dispute.text)
    assert printed["document"] == sha256(dispute.document.read_bytes()).hexdigest()
    assert printed["references"] == 5
    assert np.ptp(printed["x"]) == pytest.approx(np.ptp(decode_token(genuine(6)).x), abs=0.03)
