"""Reading and checking audit chains, on a terminal or on the hub."""

from collections.abc import Callable, Iterable

from paraph.audit_actions import Action
from paraph.roles import Caller
from paraph.rpc import paging
from paraph.store.chain_check import check_chain
from paraph.store.dating import Dating
from paraph.store.deletions import Deletions
from paraph.store.vault import Vault
from paraph.v1 import audit_pb2 as api
from paraph.v1.evidence_pb2 import AuditEntry

SERVICE = api.DESCRIPTOR.services_by_name["AuditService"]

_ROWS_A_PAGE = 5000  # read, whether or not they match
_PAGE_BYTES = 2 << 20


class AuditService:
    """Serves its own chain and, on a hub, the `other_chains` of its terminals."""

    def __init__(
        self,
        vault: Vault,
        name: str,
        other_chains: Callable[[Deletions], Iterable[api.ChainReport]] | None = None,
    ) -> None:
        self._vault, self._name, self._other_chains = vault, name, other_chains

    def list_audit(self, request: api.ListAuditRequest, caller: Caller) -> api.ListAuditResponse:
        response, size, dating = api.ListAuditResponse(), 0, Dating(self._vault.audit)
        page, most = (
            paging.Page(request.page_token, _ROWS_A_PAGE),
            paging.page_size(request.page_size),
        )
        rows = self._vault.audit.find(
            subject=request.subject,
            request_id=request.request_id,
            beyond=page.after or None,
            limit=page.size,
            newest_first=request.newest_first,
        )

        def is_full() -> bool:
            return len(response.entries) == most or size >= _PAGE_BYTES

        for record in filter(None, page.take(((row.id, row.record) for row in rows), is_full)):
            entry = AuditEntry.FromString(record.entry.body)
            evidence = record.evidence if request.with_evidence else b""
            wanted = request.author in ("", entry.author) and (
                evidence or not request.with_evidence
            )
            if wanted and not _overlaps(request, entry.at.unix_ms, entry.at.unix_ms):
                doubtful = bool(entry.evidence_sha256) and not entry.at.trusted
                bounds = dating.bounds_unix_ms(entry) if doubtful else None
                wanted = bounds is not None and _overlaps(request, *bounds)
                response.doubtful_records += doubtful and not bounds
            if wanted:
                response.entries.add(entry=entry, evidence=evidence, held=bool(record.evidence))
                size += len(evidence)
        response.next_page_token = page.next_token
        if request.with_evidence and response.entries:  # if this fails, nothing is given out
            self._vault.audit.note_export(caller.actor, [each.entry for each in response.entries])
        return response

    def verify_audit(self, _: api.VerifyAuditRequest, caller: Caller) -> api.VerifyAuditResponse:
        deletions = Deletions(self._vault.signer.id)
        own = self.own_chain(deletions)
        others = self._other_chains(deletions) if self._other_chains else ()
        return api.VerifyAuditResponse(chains=[own, *others])

    def note_backup(self, request: api.NoteBackupRequest, caller: Caller) -> api.NoteBackupResponse:
        detail = "with the master key" if request.with_key else ""
        self._vault.audit.append(
            AuditEntry(action=Action.BACKUP, actor=caller.actor, detail=detail)
        )
        return api.NoteBackupResponse()

    def own_chain(self, deletions: Deletions | None = None) -> api.ChainReport:
        vault = self._vault
        deletions = deletions or Deletions(vault.signer.id)
        while True:  # a sync may prune the start of the chain while it is being read
            chain = vault.audit.chain()
            key = vault.signer.public_key
            own = check_chain(
                vault.audit, key, anchor=chain.anchor, head=chain.head, deletions=deletions
            )
            if not own.problems or vault.audit.chain().anchor == chain.anchor:
                break
        own.name = self._name
        return own


def _overlaps(request: api.ListAuditRequest, earliest_ms: float, latest_ms: float) -> bool:
    early = request.from_unix_ms and latest_ms < request.from_unix_ms
    late = request.before_unix_ms and earliest_ms >= request.before_unix_ms
    return not (early or late)
