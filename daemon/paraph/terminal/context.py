"""What a terminal's workflows share."""

from collections.abc import Callable
from pathlib import Path

from paraph.crypto.evidence_sealing import seal_evidence
from paraph.errors import Damaged, FileDamaged, InputError
from paraph.pad.profiles import load_profile
from paraph.signature.model import Model, default_model, load_model
from paraph.store.subject_store import SubjectStore
from paraph.store.vault import Vault
from paraph.subjects.ids import check_subject
from paraph.subjects.record import FactEntry, Record
from paraph.subjects.state import SubjectState, unknown
from paraph.sync.terminal.replica import Replica, Revoked
from paraph.terminal.config import SITE_PROFILES, Config
from paraph.terminal.errors import AwaitingSpecimen, TemplateUnavailable
from paraph.terminal.workflows.attempt_limiter import AttemptLimiter
from paraph.v1.common_pb2 import ORIGIN_PAD, ORIGIN_VIRTUAL
from paraph.v1.evidence_pb2 import AuditEntry, EvidenceContent, EvidenceStatement


class TerminalContext:
    def __init__(self, folder: Path, config: Config, vault: Vault) -> None:
        self.folder, self.config, self.vault = folder, config, vault
        self.id = vault.signer.id
        self.profile = load_profile(config.pad, folder / SITE_PROFILES)
        self.origin = ORIGIN_VIRTUAL if config.virtual else ORIGIN_PAD
        self.model = _model(config.model, folder) if config.model else default_model()
        self.shelf = SubjectStore(vault)
        self.guard = AttemptLimiter(vault, config.failures_an_hour)
        self.replica = Replica(vault, config.keep_uploaded)
        self.needs_hub: Callable[[], None] = lambda: None

    def joined(self) -> bool:
        return bool(self.replica.membership().tls_certificate)

    def require_membership(self) -> None:
        if self.replica.is_revoked():
            raise Revoked

    def requires_specimen(self) -> bool:
        return self.config.require_specimen or self.replica.membership().policy.require_specimen

    def load(self, subject: str) -> SubjectState:
        self.require_membership()
        try:
            return self.shelf.get(check_subject(subject))
        except FileDamaged:
            raise
        except Damaged:
            remedy = "run `paraph doctor`, or have a manager enrol the customer with --replace"
            if self.joined():
                self.replica.wanted.add(subject)
                self.needs_hub()
                remedy = "it is being fetched again from the hub, so try again in a moment"
            raise Damaged("this subject's stored template is damaged", f"{remedy}") from None

    def load_to_overwrite(self, subject: str) -> SubjectState | None:
        """None if it is damaged, and there is no hub to mend it."""
        if self.joined():
            return self.load(subject)
        return self.shelf.get_unless_damaged(check_subject(subject))

    def usable(self, record: Record) -> FactEntry:
        """The enrolment to verify against."""
        if record.active is None:
            raise unavailable(record)
        origins = {known.fact.adaptation.origin for known in record.adaptations}
        origins |= {way.samples.origin for way in record.ways}
        if ORIGIN_VIRTUAL in origins and not self.config.virtual:
            raise TemplateUnavailable(
                "this template was made or adapted on a virtual pad, which proves nothing",
                "a manager can revert it, or enrol the customer again with --replace",
            )
        return record.active

    def witness(
        self, entry: AuditEntry, statement: EvidenceStatement, content: EvidenceContent
    ) -> int:
        """Add `entry` to the audit chain with its sealed evidence. Call it in a transaction."""
        vault, membership = self.vault, self.replica.membership()
        if not membership.policy.evidence_key:
            raise Damaged("the vault has lost the bank's evidence key", "restore a backup")
        statement.MergeFrom(
            EvidenceStatement(
                terminal_certificate=membership.signing_certificate,
                sequence=vault.audit.chain().head.sequence + 1,
                at=vault.clock.moment(),
                action=entry.action,
                request_id=entry.request_id,
                outcome=entry.outcome,
            )
        )
        content.subject, content.actor = entry.subject, entry.actor
        content.pad_model = self.profile.model
        evidence = seal_evidence(statement, content, membership.policy.evidence_key, vault.signer)
        return vault.audit.append(entry, evidence)


def is_in_doubt(record: Record) -> bool:
    """Nobody counts as the customer until a manager has settled a suspension."""
    return bool(record.of_kind("suspension")) and not (record.active or record.has_customer)


def unavailable(record: Record) -> Exception:
    """Why a record has no active enrolment."""
    if record.awaits_choice_of_twin:
        return TemplateUnavailable(
            "two customers were enrolled under ids that look like this one",
            "check the customer's "
            "other ID. A manager can choose (`paraph hub held`), or enrol with --replace",
        )
    if is_in_doubt(record):
        return AwaitingSpecimen()
    if record.held:
        return TemplateUnavailable(
            "this enrolment clashed with another and waits for a manager (`paraph hub held`)",
            "check the customer's other ID",
        )
    if record.has_customer:
        return TemplateUnavailable(
            "this customer's template is for other branches, or was purged while the hub was out "
            "of reach",
            "check the customer's other ID",
        )
    return unknown(record)


def _model(name: str, folder: Path) -> Model:
    try:
        return load_model(name, folder)
    except (OSError, InputError) as error:
        raise InputError(f"model: {error}") from error
