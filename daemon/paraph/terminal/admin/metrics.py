"""A terminal's own metrics."""

from collections.abc import Iterator

from paraph.service.metrics import Reading
from paraph.v1.terminal_pb2 import TerminalStatus


def readings(status: TerminalStatus) -> Iterator[Reading]:
    yield Reading("pad_connected", "The pad is attached and working.", status.pad.connected)
    yield Reading("locked_seconds", "Until the terminal verifies again.", status.locked_for_s)
    if not status.HasField("hub"):
        return
    hub = status.hub
    yield Reading("link_connected", "The link to the hub is up.", hub.connected)
    yield Reading("last_sync_timestamp_seconds", "The last round.", hub.last_sync_unix_ms / 1000)
    yield Reading("unsent_records", "Subjects' changes that the hub lacks.", hub.unsent_records)
    yield Reading("unsent_audit_entries", "Entries that the hub lacks.", hub.unsent_audit_entries)
    expiry_s = hub.certificate_expiry_unix_ms / 1000
    yield Reading("certificate_expiry_timestamp_seconds", "The certificate's end.", expiry_s)
