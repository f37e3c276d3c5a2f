"""Records share their references in a vault, and nowhere else."""

import os
from hashlib import sha256

import pytest
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

from paraph.crypto.evidence_sealing import seal_evidence
from paraph.evidence.opening import open_record
from paraph.evidence.record import EvidenceRecord
from paraph.signature.codec import pack_tokens
from paraph.store.rotation import Rotation
from paraph.v1.evidence_pb2 import AuditEntry, EvidenceContent, EvidenceStatement
from support.daemon import genuine

BANK, CERTIFICATE = X25519PrivateKey.generate(), os.urandom(500)
ENROLLED = pack_tokens(map(genuine, range(5)))


def content(visit):
    """Each signature is a reference by the next visit."""
    adapted = [pack_tokens([genuine(5 + earlier)]) for earlier in range(visit)]
    return EvidenceContent(token=genuine(5 + visit), enrolled=ENROLLED, adapted=adapted)


def sign(hub, visit):
    vault, key = hub.vault, BANK.public_key().public_bytes_raw()
    head = vault.audit.chain().head
    statement = EvidenceStatement(sequence=head.sequence + 1, terminal_certificate=CERTIFICATE)
    evidence = seal_evidence(statement, content(visit), key, vault.signer, head.digest)
    vault.audit.append(AuditEntry(subject="ada"), evidence)
    return evidence


@pytest.fixture
def records(hub):
    return [sign(hub, visit) for visit in range(4)]


def exported(hub):
    return [each.evidence for each in hub.call("ListAudit", with_evidence=True).entries]


def signatures_stored(hub):
    return hub.vault.db.value("SELECT count(*) FROM sealed_ink")


def test_each_signature_is_stored_once_and_each_file_stands_alone(hub, records):
    assert signatures_stored(hub) == 1 + len(records)
    assert hub.vault.db.value("SELECT max(length(evidence)) FROM audit") < 600
    list(Rotation(hub.vault).steps())
    hub.vault.close()
    hub.open()
    assert exported(hub) == records
    for visit, data in enumerate(records):
        assert open_record(EvidenceRecord.parse(data), [BANK]).content == content(visit)


def test_files_do_not_show_that_they_share_a_customer(hub, records):
    inks = [EvidenceRecord.parse(data).statement.ink for data in records]
    pieces = [{ink[at : at + 12] for at in range(len(ink) - 11)} for ink in (*inks, ENROLLED)]
    assert len(set().union(*pieces[:-1])) == sum(map(len, pieces[:-1]))
    for (stored,) in hub.vault.db.rows("SELECT data FROM sealed_ink"):
        assert stored[100:112] not in set().union(*pieces)


def test_a_signature_goes_with_the_last_record_that_holds_it(hub, records):
    audit = hub.vault.audit
    first, *_, last = kept = audit.evidence_of(subject="ada")
    audit.delete_evidence(AuditEntry(action="expire-evidence"), [first, last])
    assert exported(hub) == records[1:3] and signatures_stored(hub) == 4
    audit.delete_evidence(AuditEntry(action="expire-evidence"), kept[1:3])
    assert signatures_stored(hub) == 0
    [chain] = hub.call("VerifyAudit").chains
    assert (chain.deleted_records, chain.problems) == (4, [])


def test_a_wrong_count_deletes_nothing_and_a_later_record_mends_a_damaged_reference(hub, records):
    hub.vault.db.rows("UPDATE sealed_ink SET uses = 1")
    first = hub.vault.audit.evidence_of(subject="ada")[:1]
    hub.vault.audit.delete_evidence(AuditEntry(action="expire-evidence"), first)
    hub.vault.db.rows("UPDATE sealed_ink SET data = ? WHERE id = 2", sha256().digest() * 2)
    assert len(hub.call("VerifyAudit").chains[0].problems) == 3
    later = sign(hub, 4)
    assert exported(hub) == [*records[1:], later]
