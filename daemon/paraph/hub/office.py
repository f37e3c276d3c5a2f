"""What the hub's services share."""

import logging
from pathlib import Path

from cryptography import x509

from paraph.hub.config import DAY_MS, load_config
from paraph.hub.initialise import HUB_STATE
from paraph.hub.journal import Journal
from paraph.hub.members import Members
from paraph.rpc import certificates
from paraph.rpc.roles import Caller, Role
from paraph.rpc.tls import Credentials
from paraph.subjects.record import Record
from paraph.sync.authority import RecordAuthority
from paraph.sync.shelf import Shelf
from paraph.sync.timelines import Timelines
from paraph.v1.evidence_pb2 import AuditEntry
from paraph.v1.store_pb2 import HubState, JournalEntry
from paraph.v1.sync_pb2 import Policy
from paraph.vault.clock import Clock
from paraph.vault.vault import Vault

_log = logging.getLogger(__name__)


class Office:
    """The caller holds the folder's lock."""

    def __init__(self, folder: Path, clock: Clock | None = None) -> None:
        self.config = load_config(folder)
        self.vault = vault = Vault(folder, "hub", clock)
        self.state = vault.state.get(HUB_STATE, HubState)
        self.authority = certificates.Authority(
            x509.load_der_x509_certificate(self.state.authority),
            certificates.load_key(self.state.authority_key),
        )
        self.journal = Journal(folder / self.config.journal, self.state.stamp_key)
        self.members = Members(vault, self.journal)
        self.shelf = Shelf(vault)
        self.records = RecordAuthority(vault, self.state)
        self.timelines = Timelines(vault)
        self._credentials: Credentials | None = None
        self._replay_journal()
        self.policy = self.current_policy()

    def current_policy(self) -> Policy:
        lease_days = self.config.lease_days
        return Policy(
            evidence_key=self.state.evidence_key,
            lease_s=max(1, round(lease_days * DAY_MS / 1000)) if lease_days else 0,
            revoked=sorted(s.member.id for s in self.members.all() if s.member.revoked),
        )

    def credentials(self) -> Credentials:
        """The hub's own TLS key lives in memory only."""
        current = self._credentials
        if current is None or self.renewal_due(certificates.expiry_unix_ms(current.certificate)):
            key = certificates.new_key()
            holder = certificates.Holder(Role.HUB, "hub", self.vault.signer.id)
            hosts = [certificates.HUB_NAME, self.config.dialled_address.rpartition(":")[0]]
            certificate = self.authority.issue(holder, key.public_key(), self.new_expiry(), hosts)
            current = Credentials(self.state.authority, certificates.key_bytes(key), certificate)
            self._credentials = current
        return current

    def new_expiry(self) -> int:
        return self.vault.clock.unix_ms() + round(self.config.certificate_days * DAY_MS)

    def renewal_due(self, expiry_unix_ms: int) -> bool:
        """At half its life, which leaves the other half for an outage."""
        left_ms = expiry_unix_ms - self.vault.clock.unix_ms()
        can_be_longer = expiry_unix_ms < certificates.expiry_unix_ms(self.state.authority)
        return can_be_longer and left_ms < self.config.certificate_days * DAY_MS / 2

    def audit(
        self, action: str, caller: Caller | None, subject: str = "", detail: str = ""
    ) -> None:
        actor = caller.actor if caller else ""
        self.vault.audit.append(
            AuditEntry(action=action, actor=actor, subject=subject, detail=detail)
        )

    def note_loss(self, action: str, detail: str = "") -> None:
        """From here on, rulings give way to the lost ones that terminals will bring back."""
        self.state.restores += 1
        self.journal.append(JournalEntry(restores=self.state.restores))
        self.vault.state.put(HUB_STATE, self.state)
        self.audit(action, None, detail=detail)

    def mend(self) -> None:
        """Drop damaged records, and have every terminal send what it holds."""
        with self.vault.transaction():
            if dropped := self.vault.subjects.drop_damaged():
                _log.error("%d damaged records will be fetched again from the terminals", dropped)
                self.note_loss("mend", f"{dropped} damaged records")
                self._replay_journal()
                self.timelines.begin(forgetting=True)

    def _replay_journal(self) -> None:
        with self.vault.transaction():
            for entry in self.journal:
                if entry.HasField("member"):
                    self.members.recall(entry.member)
                elif entry.HasField("restores"):
                    self.state.restores = max(self.state.restores, entry.restores)
                elif before := self.shelf.get_unless_damaged(entry.tombstone.subject):
                    tombstone = Record.parse(entry.tombstone)
                    self.records.store(before, before.record.merged(tombstone.facts))
