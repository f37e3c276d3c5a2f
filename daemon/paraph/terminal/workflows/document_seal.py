"""Sealing a witnessed signature into the PDF that it was given for.

The caller brings only that PDF, and picks a field. Every byte after it is written here.
"""

from datetime import UTC, datetime
from hashlib import sha256

from paraph.audit_actions import Action
from paraph.crypto.certificates import public_key_bytes
from paraph.crypto.evidence_sealing import record_name
from paraph.crypto.pades import sign_digest
from paraph.crypto.signing import DOCUMENT_KEY
from paraph.errors import AlreadyExists, InputError, NotReady
from paraph.formats.drawing import ink_strokes
from paraph.outcomes import SigningOutcome
from paraph.pdf_update.signature import SealPlan, Statement, signature_update
from paraph.roles import Caller
from paraph.signature.codec import decode_token
from paraph.sync.terminal.document_key import Certified
from paraph.terminal.context import TerminalContext
from paraph.terminal.workflows.confirmation import CONFIRMED
from paraph.terminal.workflows.document_certificate import usable_key
from paraph.terminal.workflows.signing import CONFIRMABLE, find_recent
from paraph.v1.common_pb2 import ORIGIN_PAD
from paraph.v1.document_pb2 import PdfSeal
from paraph.v1.evidence_pb2 import AuditEntry
from paraph.v1.store_pb2 import RecentAttempt

_CAPTIONS: dict[str, str] = {
    SigningOutcome.ACCEPTED: "Signature accepted: it matches the customer's",
    SigningOutcome.CAPTURED: "Signature captured, not verified",
    CONFIRMED: "Signature confirmed by a teller's ID check",
}
_SIGNER_INFO_BYTES = 1024  # beside the certificates, and the issuer's name once more
_TIMESTAMP_BYTES = 16 << 10


def check_pdf(context: TerminalContext, pdf: bytes, field: str) -> SealPlan:
    usable_key(context)
    return SealPlan(pdf, field)


def seal_pdf(
    context: TerminalContext,
    request_id: str,
    pdf: bytes,
    field: str,
    place: tuple[float, float],
    caller: Caller,
) -> tuple[PdfSeal, bool]:
    """And whether it is a repeat. The seal is stored before it leaves, so no crash makes two."""
    if not all(0 <= fraction <= 1 for fraction in place):
        raise InputError("a new field's place is two fractions, from 0 to 1")
    digest, vault = sha256(pdf).digest(), context.vault
    _sealable(context, request_id, digest, caller)
    plan = SealPlan(pdf, field)  # outside the transaction, which would hold up the counter
    with vault.transaction():
        recent, outcome = _sealable(context, request_id, digest, caller)
        if recent.HasField("seal"):
            if field not in ("", recent.seal.field):
                raise AlreadyExists("this signature has been sealed into another field")
            return recent.seal, True
        certified = usable_key(context)
        size = _SIGNER_INFO_BYTES + sum(map(len, certified.chain)) + len(certified.chain[0])
        gap = 2 * (size + _TIMESTAMP_BYTES * bool(context.config.timestamp_url))
        statement = _statement(context, recent, outcome, certified)
        before, after = signature_update(plan, place, statement, gap)
        covered = sha256(pdf)
        covered.update(before[:-1] + after[1:])  # the value's brackets are part of its gap
        seal = recent.seal
        seal.before, seal.gap, seal.after = before, gap, after
        seal.field, seal.outcome, seal.certificates[:] = plan.slot.name, outcome, certified.chain
        seal.signed_attributes, seal.signature = sign_digest(
            certified.key, certified.chain[0], covered.digest()
        )
        vault.recent.amend(recent)
        entry = AuditEntry(action=Action.SEAL_PDF, actor=caller.actor, subject=recent.subject)
        entry.request_id, entry.transaction_id = request_id, recent.statement.transaction_id
        entry.detail = f"as {outcome}; SHA-256 of the signed bytes {covered.hexdigest()}"
        vault.audit.append(entry)
    return seal, False


def _sealable(
    context: TerminalContext, request_id: str, digest: bytes, caller: Caller
) -> tuple[RecentAttempt, str]:
    recent = find_recent(context, request_id, caller)
    outcome, confirmed = SigningOutcome.from_wire(recent.outcome), recent.HasField("confirmation")
    if not (outcome.goes_ahead or confirmed):
        remedy = "check the customer's ID, and confirm it" if outcome in CONFIRMABLE else ""
        raise NotReady("only an accepted, captured or confirmed signature is sealed", remedy)
    if not recent.evidence:
        raise NotReady("that signature was not given for a document", "sign again, with the PDF")
    if digest != recent.statement.document_sha256:
        raise InputError("this PDF is not the document that was signed")
    return recent, CONFIRMED if confirmed else outcome


def _statement(
    context: TerminalContext, recent: RecentAttempt, outcome: str, certified: Certified
) -> Statement:
    signed, vault = recent.statement, context.vault
    when = f"{_time(signed.at.unix_ms):%Y-%m-%d %H:%M} UTC"
    doubts = ["unchecked clock"] * (not signed.at.trusted)
    doubts += ["VIRTUAL PAD"] * (signed.origin != ORIGIN_PAD)
    caption = [_CAPTIONS[outcome], ", ".join([when, *doubts])]
    sequences = signed.sequence, recent.confirmation.audit_sequence
    key = public_key_bytes(certified.key.public_key())
    return Statement(
        strokes=ink_strokes(decode_token(recent.token)),
        caption=caption,
        reason=f"{'. '.join(caption)}. The terminal's seal over a handwritten signature.",
        at=_time(vault.clock.unix_ms()),
        evidence={
            f"{record_name(context.id, sequence, sha256(record).digest())}.evidence": record
            for sequence, record in zip(sequences, recent.evidence, strict=False)
        },
        endorsement=vault.signer.sign(DOCUMENT_KEY, key).signature,
        certificates=certified.chain,
    )


def _time(unix_ms: int) -> datetime:
    return datetime.fromtimestamp(unix_ms / 1000, UTC)
