"""What the hub's services share."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric.types import CertificatePublicKeyTypes

from paraph.audit_actions import Action
from paraph.crypto import certificates
from paraph.folder import write_durably
from paraph.hub.admin.initialise import AUTHORITY_FILE, HUB_STATE
from paraph.hub.api.roster import Roster
from paraph.hub.config import DAY_MS, load_config
from paraph.hub.journal import JOURNAL_STATE, Contents, Journal
from paraph.hub.members import NEVER, Members, journal_entry
from paraph.roles import STAFF, Caller, Role
from paraph.rpc.tls import Credentials
from paraph.store.clock import Clock
from paraph.store.subject_store import SubjectStore
from paraph.store.tables.holds import lasting_orders
from paraph.store.tables.timelines import Timelines
from paraph.store.vault import Vault
from paraph.subjects.record import Record
from paraph.sync.hub.record_exchange import RecordExchange
from paraph.v1.evidence_pb2 import AuditEntry
from paraph.v1.store_pb2 import HubState, JournalEntry, StoredInvitation, StoredMember
from paraph.v1.sync_pb2 import Policy

INVITATIONS = "invitation/"

_log = logging.getLogger(__name__)


class HubContext:
    """The caller holds the folder's lock."""

    def __init__(
        self,
        folder: Path,
        clock: Clock | None = None,
        *,
        file: Path | None = None,
        maybe_old: bool = False,
    ) -> None:
        """`maybe_old`: the vault is a backup, so only the journal can say what came later."""
        self.config = load_config(folder)
        self.vault = vault = Vault(folder, "hub", clock, file=file)
        self.fleet_id = vault.signer.id
        self.state = vault.state.get(HUB_STATE, HubState)
        self.authority = certificates.Authority(
            x509.load_der_x509_certificate(self.state.authority),
            certificates.load_key(self.state.authority_key),
        )
        path = folder / self.config.journal
        self.journal = Journal(path, self.state.stamp_key, vault, self._lasting)
        self.members = Members(vault, self.journal)
        self.shelf = SubjectStore(vault)
        self.records = RecordExchange(
            vault, self.state, require_specimen=self.config.require_specimen
        )
        self.timelines = Timelines(vault)
        self._credentials: Credentials | None = None
        self.loss = self._open_journal(maybe_old)
        self.refresh()
        self._publish_authority(folder / AUTHORITY_FILE)

    def refresh(self) -> None:
        """After any change to who is a member."""
        with self.vault.transaction():
            members = self.members.all()
            self._roster = Roster(self.fleet_id, (stored.member for stored in members))
            self.policy = self._policy(members)

    def admit(self, caller: Caller, path: str | None) -> None:
        self._roster.admit(caller, path)

    def _policy(self, members: list[StoredMember]) -> Policy:
        generation = self.members.generation()
        staff = [stored for stored in members if stored.member.role in STAFF]
        # A terminal that finds itself among the revoked wipes its templates, so none that waits is.
        refused = {stored.member.id for stored in members if stored.member.revoked}
        refused |= {stored.member.id for stored in staff if stored.member.waiting}
        current = {
            s.member.id
            for s in staff
            if s.HasField("certified_in") and s.certified_in == generation
        }
        lease_days = self.config.lease_days
        return Policy(
            evidence_key=self.state.evidence_key,
            lease_s=max(1, round(lease_days * DAY_MS / 1000)) if lease_days else 0,
            revoked=sorted(refused),
            require_specimen=self.config.require_specimen,
            fleet=self.fleet_id,
            generation=generation,
            earlier_staff=sorted({stored.member.id for stored in staff} - current - refused),
        )

    def certify(
        self,
        holder: certificates.Holder,
        key: CertificatePublicKeyTypes,
        expiry_unix_ms: int | None,
        hosts: Sequence[str] = (),
    ) -> bytes:
        fleet = certificates.Fleet(self.fleet_id, self.policy.generation)
        return self.authority.issue(holder, key, expiry_unix_ms, hosts, fleet)

    def credentials(self) -> Credentials:
        """The hub's own TLS key lives in memory only."""
        current = self._credentials
        if current is None or self.renewal_due(certificates.expiry_unix_ms(current.certificate)):
            key = certificates.new_key()
            holder = certificates.Holder(Role.HUB, "hub", self.fleet_id)
            hosts = [
                certificates.HUB_NAME,
                certificates.hub_host(self.fleet_id),
                self.config.dialled_address.rpartition(":")[0],
            ]
            certificate = self.certify(holder, key.public_key(), self.new_expiry(), hosts)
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
        self, action: Action, caller: Caller | None, subject: str = "", detail: str = ""
    ) -> None:
        actor = caller.actor if caller else ""
        self.vault.audit.append(
            AuditEntry(action=action, actor=actor, subject=subject, detail=detail)
        )

    def note_loss(self, action: Action, detail: str = "") -> None:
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
                self.note_loss(Action.MEND, f"{dropped} damaged records")
                self._replay(self.journal.read())
                self.timelines.begin(forgetting=True)

    def withdraw_invitations(self) -> None:
        for name in self.vault.state.under(INVITATIONS, StoredInvitation):
            self.vault.state.delete(name)

    def _publish_authority(self, path: Path) -> None:
        pem = certificates.authority_pem(self.state.authority, self.fleet_id)
        try:
            if not path.exists() or path.read_bytes() != pem:
                write_durably(path, pem, 0o644)
        except OSError as error:  # on a full disk the hub still starts
            _log.warning("%s cannot be written: %s", path, error)

    def _open_journal(self, maybe_old: bool) -> str:
        """Returns why everyone now waits for a manager, if they do."""
        journal = self.journal
        with self.vault.transaction():
            contents, as_left = journal.read(), journal.is_as_left()
            loss = ""
            if not journal.path.exists():
                is_new = not (maybe_old or self.vault.audit.chain().head.sequence)
                loss = "" if is_new else f"there was no journal at {journal.path}"
            elif journal.is_behind(contents) and not (as_left and self._was_rewritten(contents)):
                loss = f"the journal at {journal.path} was cut short, damaged or an old copy"
            elif maybe_old and (contents.damaged or not as_left):
                loss = f"the journal at {journal.path} may be an old or incomplete copy"
            self._replay(contents)
            if loss:
                self._doubt_everyone(loss)
            if loss or not as_left or len(set(contents.digests)) != journal.state().entries:
                journal.complete(contents)
        return loss

    def _was_rewritten(self, contents: Contents) -> bool:
        """Whether it has, in other lines, every member and revocation that the vault has."""
        listed = {(e.member.member.id, e.member.member.revoked) for e in contents.entries}
        members = [s.member for s in self.members.all() if s.trusted_in != NEVER]
        return all({(each.id, each.revoked), (each.id, True)} & listed for each in members)

    def _doubt_everyone(self, loss: str) -> None:
        # The clock keeps it above any generation that was lost with the journal.
        self._enter_generation(max(self.members.generation() + 1, self.vault.clock.unix_ms()))
        self.withdraw_invitations()
        self.audit(Action.JOURNAL_LOST, None, detail=loss)
        _log.error("%s, so no terminal or person is admitted; see `paraph hub status`", loss)

    def _enter_generation(self, generation: int) -> None:
        state = self.journal.state()
        if generation > state.generation:
            state.generation = generation
            self.vault.state.put(JOURNAL_STATE, state)

    def _replay(self, contents: Contents) -> None:
        for entry in contents.entries:
            if entry.HasField("member"):
                self.members.recall(entry.member)
            elif entry.HasField("restores"):
                self.state.restores = max(self.state.restores, entry.restores)
            elif entry.HasField("generation"):
                self._enter_generation(entry.generation)
            elif entry.HasField("tombstone") and (
                before := self.shelf.get_unless_damaged(entry.tombstone.subject)
            ):
                tombstone = Record.parse(entry.tombstone)
                self.records.store(before, before.record.merged(tombstone.facts))

    def _lasting(self) -> Iterator[JournalEntry]:
        # First, so that a journal cut short by a crash never holds members without the doubt.
        if generation := self.members.generation():
            yield JournalEntry(generation=generation)
        if self.state.restores:
            yield JournalEntry(restores=self.state.restores)
        yield from map(journal_entry, self.members.all())
        yield from (JournalEntry(retention=order) for order in lasting_orders(self.vault))
        if self.vault.subjects.count_erasures(0):
            for stored in filter(None, self.vault.subjects.every()):
                if (record := Record.parse(stored.record)).era:
                    yield tombstone_entry(record)


def tombstone_entry(record: Record) -> JournalEntry:
    return JournalEntry(tombstone=Record(record.subject, record.of_kind("erasure")).message())
