"""Sealing what was signed as evidence, and entering it in the audit chain."""

from paraph.crypto.evidence_sealing import seal_evidence
from paraph.errors import Damaged
from paraph.signature.codec import pack_tokens
from paraph.terminal.context import TerminalContext
from paraph.v1.evidence_pb2 import AuditEntry, EvidenceContent, EvidenceStatement
from paraph.v1.store_pb2 import RecentAttempt


def witness(
    context: TerminalContext,
    entry: AuditEntry,
    statement: EvidenceStatement,
    content: EvidenceContent,
    recent: RecentAttempt | None = None,
) -> int:
    """Returns the entry's sequence. Call it in a transaction."""
    vault, membership = context.vault, context.replica.membership()
    if not membership.policy.evidence_key:
        raise Damaged("the vault has lost the bank's evidence key", "restore a backup")
    statement.terminal_certificate = membership.signing_certificate
    statement.sequence = vault.audit.chain().head.sequence + 1
    statement.at.CopyFrom(vault.clock.moment())
    statement.action, statement.outcome = entry.action, entry.outcome
    statement.request_id, statement.transaction_id = entry.request_id, entry.transaction_id
    content.subject, content.actor, content.operator = entry.subject, entry.actor, entry.operator
    content.enrolled = content.enrolled or pack_tokens([])  # every reader expects a list
    content.pad_model = context.profile.model
    evidence = seal_evidence(
        statement,
        content,
        membership.policy.evidence_key,
        vault.signer,
        vault.audit.chain().head.digest,
    )
    if recent is not None and statement.document_sha256:  # for the PDF that it may be sealed into
        recent.evidence.append(evidence)
    return vault.audit.append(entry, evidence)
