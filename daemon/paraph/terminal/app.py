"""A terminal's services over its vault. The daemon adds a pad and listeners."""

from collections.abc import Callable
from pathlib import Path

from paraph import __version__
from paraph.roles import Caller
from paraph.rpc.routes import Handler, Routes
from paraph.service import audit_service
from paraph.service.rotation_service import MAINTENANCE, RotationService
from paraph.store.clock import Clock
from paraph.store.vault import Vault
from paraph.subjects.state import whole_seconds
from paraph.terminal.admin.diagnosis import diagnose_running
from paraph.terminal.admin.retirement import Retirement
from paraph.terminal.api import archive_service
from paraph.terminal.api.template_service import TemplateService
from paraph.terminal.config import load_config
from paraph.terminal.context import TerminalContext
from paraph.terminal.uplink import Uplink
from paraph.v1 import sync_pb2
from paraph.v1 import terminal_pb2 as api
from paraph.v1.maintenance_pb2 import DiagnoseRequest, DiagnoseResponse

SERVICES = api.DESCRIPTOR.services_by_name


class Terminal:
    """The caller holds the folder's lock."""

    def __init__(self, folder: Path, clock: Clock | None = None) -> None:
        config = load_config(folder)
        self.vault = Vault(folder, "terminal", clock)
        self.vault.disk.tend()
        self.place = TerminalContext(folder, config, self.vault)
        self.routes = Routes()
        self.uplink = Uplink(self.place, self.routes, self.status)
        self.pad_status: Callable[[], api.PadStatus] = lambda: api.PadStatus(
            model=self.place.profile.model, detail="the daemon is not running"
        )
        templates = TemplateService(self.place)
        self.handlers: dict[str, Handler | None] = {
            "Enroll": None,
            "Verify": None,
            "ListAttempts": None,
            "GetReceipt": None,
            "GetStatus": self.get_status,
            "JoinHub": self.uplink.join_hub,
            "Sync": self.uplink.sync,
            "ConfirmEnrolment": templates.confirm_enrolment,
            "GetTemplate": templates.get_template,
            "ListTemplates": templates.list_templates,
            "DeleteTemplate": templates.delete_template,
            "ImportTemplate": templates.import_template,
            "ExportTemplate": templates.export_template,
            "AddReference": templates.add_reference,
            "RevertTemplate": templates.revert_template,
            "Unlock": templates.unlock,
        }
        self.routes.mount(SERVICES["TerminalService"], **self.handlers)
        self.routes.mount(
            sync_pb2.DESCRIPTOR.services_by_name["DownlinkService"], Link=self.uplink.link
        )
        audit = audit_service.AuditService(self.vault, "terminal")
        self.routes.mount(
            audit_service.SERVICE,
            ListAudit=audit.list_audit,
            VerifyAudit=audit.verify_audit,
            NoteBackup=audit.note_backup,
        )
        archive = archive_service.ArchiveService(self.place)
        self.routes.mount(
            archive_service.SERVICE,
            ReadArchive=archive.read_archive,
            DropArchived=archive.drop_archived,
        )
        self.rotation = RotationService(self.vault)
        self.retirement = Retirement(self.place, self.uplink)
        self.routes.mount(
            MAINTENANCE,
            Diagnose=self.diagnose,
            RotateKeys=self.rotation.rotate_keys,
            RetireTerminal=self.retirement.retire_terminal,
        )

    def status(self) -> api.TerminalStatus:
        place, pad = self.place, self.pad_status()
        pad.profile, pad.virtual = place.profile.name, place.config.virtual
        return api.TerminalStatus(
            terminal_id=place.id,
            version=__version__,
            model_version=place.model.version,
            pad=pad,
            locked_for_s=whole_seconds(place.guard.locked_for_ms()),
            clock_trusted=self.vault.clock.trusted(),
            disk_warning=self.vault.disk.warning(),
            key_custody=self.vault.custody,
            public_key=self.vault.signer.pem,
            hub=self.uplink.link_status(),
        )

    def get_status(self, request: api.GetStatusRequest, _: Caller) -> api.GetStatusResponse:
        status = self.status()
        # Counting grows with the store, so the status sent in every round leaves it out.
        status.templates = self.vault.subjects.count("usable")
        return api.GetStatusResponse(status=status)

    def diagnose(self, request: DiagnoseRequest, _: Caller) -> DiagnoseResponse:
        findings = diagnose_running(self.vault, self.status(), deep=request.deep)
        return DiagnoseResponse(findings=findings)

    async def close(self) -> None:
        await self.rotation.stop()
        await self.uplink.stop()
        self.vault.close()
