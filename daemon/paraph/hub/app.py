"""A hub's services over its vault. The daemon adds listeners."""

from collections.abc import Iterator
from pathlib import Path

from paraph import __version__
from paraph.hub.admin.diagnosis import diagnose_running
from paraph.hub.api import identification_service, retention_service
from paraph.hub.api.membership_service import MembershipService
from paraph.hub.api.subject_service import SubjectService
from paraph.hub.context import HubContext
from paraph.hub.links import Links
from paraph.hub.workflows.retention import Retention
from paraph.roles import Caller, Role
from paraph.rpc.routes import RELAYED, Routes
from paraph.service import audit_service
from paraph.service.rotation_service import MAINTENANCE, RotationService
from paraph.store.chain_check import check_chain
from paraph.store.clock import Clock
from paraph.store.deletions import EXPIRED_IN_FORMAT_1, Deletions
from paraph.v1 import hub_pb2 as api
from paraph.v1 import retention_pb2, sync_pb2, terminal_pb2
from paraph.v1.audit_pb2 import ChainReport
from paraph.v1.evidence_pb2 import ChainHead
from paraph.v1.maintenance_pb2 import DiagnoseRequest, DiagnoseResponse
from paraph.v1.retention_pb2 import Mark

_ARCHIVE = retention_pb2.DESCRIPTOR.services_by_name["ArchiveService"]


class Hub:
    """The caller holds the folder's lock."""

    def __init__(self, folder: Path, clock: Clock | None = None) -> None:
        self.office = office = HubContext(folder, clock)
        self.vault = office.vault
        self.vault.disk.tend()
        self._retention = Retention(office)
        self._retention.replay_journal()
        self.links = Links(office)
        self.membership = MembershipService(office)
        self.routes = routes = Routes()
        subjects = SubjectService(office, self.links)
        members = self.membership
        routes.mount(
            api.DESCRIPTOR.services_by_name["HubService"],
            GetFleet=self.get_fleet,
            Invite=members.invite,
            Issue=members.issue,
            Revoke=members.revoke,
            ListExposed=subjects.list_exposed,
            Trust=members.trust,
            GetSubject=subjects.get_subject,
            ListHeld=subjects.list_held,
            Resolve=subjects.resolve,
            SetScope=subjects.set_scope,
            Erase=subjects.erase,
            GetErasure=subjects.get_erasure,
        )
        uplink = sync_pb2.DESCRIPTOR.services_by_name["UplinkService"]
        routes.mount(uplink, Join=members.join, Link=self.links.link)
        audit = audit_service.AuditService(self.vault, "hub", self._chains)
        routes.mount(
            audit_service.SERVICE,
            ListAudit=audit.list_audit,
            VerifyAudit=audit.verify_audit,
            NoteBackup=audit.note_backup,
        )
        holds = retention_service.RetentionService(office, self.links)
        routes.mount(
            retention_service.SERVICE,
            PlaceHold=holds.place_hold,
            ReleaseHold=holds.release_hold,
            ListHolds=holds.list_holds,
            DestroyEvidence=holds.destroy_evidence,
        )
        self.rotation = RotationService(self.vault)
        routes.mount(
            MAINTENANCE,
            Diagnose=self.diagnose,
            RotateKeys=self.rotation.rotate_keys,
            RetireTerminal=RELAYED,
        )
        self._identification = identification_service.IdentificationService(office)
        routes.mount(
            identification_service.SERVICE, FindDuplicates=self._identification.find_duplicates
        )
        for relayed in (*terminal_pb2.DESCRIPTOR.services_by_name.values(), _ARCHIVE):
            routes.relay(relayed)

    def get_fleet(self, request: api.GetFleetRequest, _: Caller) -> api.GetFleetResponse:
        subjects = self.vault.subjects
        fleet = api.GetFleetResponse(
            version=__version__,
            address=self.office.config.dialled_address,
            templates=subjects.count("usable"),
            held=subjects.count("held"),
        )
        for stored in self.office.members.all():
            if stored.member.role != Role.TERMINAL:
                fleet.staff.append(stored.member)
                continue
            member = self.links.describe(stored.member)
            member.changes_behind = subjects.count_changes(stored.complete_through)
            member.unconfirmed_erasures = subjects.count_erasures(stored.complete_through)
            fleet.terminals.append(member)
        return fleet

    def diagnose(self, request: DiagnoseRequest, caller: Caller) -> DiagnoseResponse:
        fleet = self.get_fleet(api.GetFleetRequest(), caller)
        return DiagnoseResponse(findings=diagnose_running(self.vault, fleet, deep=request.deep))

    def keep_house(self) -> None:
        self.vault.disk.tend()
        self._retention.expire()
        self.links.save_heard()
        self.vault.audit.save_running_time()

    def forget_the_departed(self) -> None:
        self._identification.forget_the_departed()

    async def close(self) -> None:
        await self.rotation.stop()
        self.vault.close()

    def _chains(self, deletions: Deletions) -> Iterator[ChainReport]:
        for stored in self.office.members.terminals():
            expired = self.vault.state.get(EXPIRED_IN_FORMAT_1 + stored.member.id, Mark)
            report = check_chain(
                self.vault.audit,
                stored.signing_key,
                anchor=ChainHead(),
                head=stored.audit_head,
                deletions=deletions,
                evidence_expired_through=expired.through,
            )
            report.name = stored.member.name
            if stored.member.quarantined:
                report.problems.append(stored.member.alerts[-1])
            yield report
