import json
import os

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from cryptography.hazmat.primitives.serialization import Encoding
from hypothesis import given
from hypothesis import strategies as st

from paraph.crypto.certificates import Authority, Holder
from paraph.crypto.signing import AUDIT, EVIDENCE, Signer
from paraph.evidence.record import MAX_FILE_BYTES, BadEvidence, EvidenceRecord
from paraph.v1.common_pb2 import ORIGIN_PAD, Moment
from paraph.v1.evidence_pb2 import EvidenceStatement, Signed
from support.daemon import paraph


def check(*words):
    return paraph("--dir", "/nowhere", "evidence", "check", *words)


def fails(result, saying):
    assert result.status == 2
    assert saying in result.out + result.err
    assert ": authentic" not in result.out


def made_by(signer, path, context=EVIDENCE, **fields):
    statement = EvidenceStatement(**{"format_version": 1, **fields}, terminal_key=signer.public_key)
    path.write_bytes(signer.sign(context, statement.SerializeToString()).SerializeToString())
    return path


def test_a_record_is_checked_against_the_ca_or_the_terminals_key(dispute):
    result = check(dispute.loan, "--ca", dispute.ca, "--document", dispute.document)
    assert result.status == 0
    assert "terminal till of branch north" in result.out
    assert "loan.pdf is the one signed" in result.out
    assert check(dispute.loan, "--terminal-key", dispute.terminal_key).status == 0
    assert dispute.key_through_hub == dispute.terminal_key.read_text()


def test_the_caller_must_name_whom_to_trust(dispute, tmp_path):
    fails(check(dispute.loan), "name whom you trust")
    (tmp_path / "ca.pem").write_bytes(Authority.new().certificate.public_bytes(Encoding.PEM))
    fails(check(dispute.loan, "--ca", tmp_path / "ca.pem"), "not issued by the CA named")
    (tmp_path / "key.pem").write_text(Signer(os.urandom(32)).pem)
    fails(check(dispute.loan, "--terminal-key", tmp_path / "key.pem"), "another key")
    fails(check(dispute.loan, "--ca", dispute.terminal_key), "not a CA's certificate")
    fails(check(dispute.loan, "--terminal-key", dispute.bank_key), "not a terminal's public key")


def test_only_the_signed_document_passes(dispute, tmp_path):
    (tmp_path / "other").write_bytes(dispute.document.read_bytes() + b"\n")
    fails(check(dispute.loan, "--ca", dispute.ca, "--document", tmp_path / "other"), "not the one")
    result = check(dispute.forged, "--ca", dispute.ca, "--document", dispute.document)
    fails(result, "not bound to any document")


def test_a_record_from_before_joining(dispute):
    fails(check(dispute.early, "--ca", dispute.ca), "before its terminal joined")
    assert check(dispute.early, "--ca", dispute.ca, "--certified-by", dispute.loan).status == 0
    assert check(dispute.early, "--terminal-key", dispute.terminal_key).status == 0


def test_a_certificate_vouches_for_its_own_key_alone(dispute, tmp_path):
    stranger = Signer(os.urandom(32))
    borrowed = EvidenceRecord.read(dispute.loan).statement.terminal_certificate
    record = made_by(stranger, tmp_path / "r", terminal_certificate=borrowed)
    fails(check(record, "--ca", dispute.ca), "for another key")
    bare = made_by(stranger, tmp_path / "bare")
    fails(check(bare, "--ca", dispute.ca, "--certified-by", dispute.loan), "no certificate")
    fails(check(bare, "--ca", dispute.ca, "--certified-by", record), "for another key")
    record = made_by(stranger, tmp_path / "r", terminal_certificate=borrowed[:-9])
    fails(check(record, "--ca", dispute.ca), "not a Paraph terminal's")


@pytest.mark.parametrize("role", ["signer", "terminal", "manager"])
def test_only_the_signer_role_counts(tmp_path, role):
    authority, signer = Authority.new(), Signer(os.urandom(32))
    (tmp_path / "ca.pem").write_bytes(authority.certificate.public_bytes(Encoding.PEM))
    key = Ed25519PublicKey.from_public_bytes(signer.public_key)
    certificate = authority.issue(Holder(role, "till", signer.id, "north"), key, None)
    record = made_by(signer, tmp_path / "r", terminal_certificate=certificate)
    result = check(record, "--ca", tmp_path / "ca.pem")
    assert result.status == (0 if role == "signer" else 2)


def test_another_kind_of_signed_thing_or_a_later_format_is_refused(tmp_path):
    signer = Signer(os.urandom(32))
    with pytest.raises(BadEvidence, match="does not hold"):
        EvidenceRecord.read(made_by(signer, tmp_path / "r", AUDIT))
    with pytest.raises(BadEvidence, match="later Paraph"):
        EvidenceRecord.read(made_by(signer, tmp_path / "r", format_version=99))


def test_every_changed_byte_fails(dispute):
    data = dispute.loan.read_bytes()
    for at in range(len(data)):
        framing = at < 8 or at >= len(data) - 68
        for bit in range(8) if framing else [at % 8]:
            with pytest.raises(BadEvidence):
                EvidenceRecord.parse(data[:at] + bytes([data[at] ^ 1 << bit]) + data[at + 1 :])


def test_what_protobuf_would_forgive_fails(dispute):
    data = dispute.loan.read_bytes()
    signed = Signed.FromString(data)
    body, signature = data[:-66], data[-66:]
    padded_length = body + b"\x12\xc0\x00" + signed.signature
    lenient = (data + b"\x18\x01", data + signature, data + data, signature + body, padded_length)
    for changed in lenient:
        parsed = Signed.FromString(changed)
        assert (parsed.body, parsed.signature) == (signed.body, signed.signature)
    appended = (data + bytes([extra]) for extra in range(256))
    for changed in (*lenient, *appended, data[:-1], data[1:], body, b""):
        with pytest.raises(BadEvidence):
            EvidenceRecord.parse(changed)


@given(st.binary(max_size=200))
def test_any_other_bytes_are_refused(data):
    for candidate in (data, Signed(body=data, signature=bytes(64)).SerializeToString()):
        with pytest.raises(BadEvidence):
            EvidenceRecord.parse(candidate)


def test_one_bad_file_fails_the_run_but_hides_no_other(dispute, tmp_path):
    with (tmp_path / "huge").open("wb") as huge:
        huge.truncate(MAX_FILE_BYTES + 1)
    result = check(
        tmp_path / "huge", tmp_path / "absent", dispute.loan, "--ca", dispute.ca, "--json"
    )
    printed = json.loads(result.out)
    assert (result.status, printed["authentic"]) == (2, False)
    assert [each["authentic"] for each in printed["records"]] == [False, False, True]


def test_what_an_authentic_record_does_not_show_is_said(dispute, tmp_path):
    assert "virtual pad" in check(dispute.loan, "--ca", dispute.ca).out
    assert "was not accepted" in check(dispute.forged, "--ca", dispute.ca).out

    signer = Signer(os.urandom(32))
    (tmp_path / "key.pem").write_text(signer.pem)
    sound = {"action": "verify", "outcome": "accepted", "origin": ORIGIN_PAD, "text_displayed": 1}
    for trusted in (True, False):
        record = made_by(signer, tmp_path / "r", at=Moment(unix_ms=1, trusted=trusted), **sound)
        out = check(record, "--terminal-key", tmp_path / "key.pem").out
        assert out.count("CAUTION") == out.count("clock was not trusted") == (not trusted)
