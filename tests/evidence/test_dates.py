"""Finding evidence by date when the terminal's clock was wrong."""

import os
from contextlib import closing
from datetime import datetime

from paraph.store.clock import Clock
from paraph.store.vault import Vault
from paraph.v1.evidence_pb2 import AuditEntry
from support.forked import Terminal


def test_a_record_is_found_on_every_day_when_it_may_have_been_made(tmp_path):
    terminal, marker, wall_s = Terminal(tmp_path / "t").init(), tmp_path / "synchronized", 0
    for day, trusted, name in (
        ("2026-03-02", True, "monday"),
        ("1999-01-01", False, "clock reset"),
        ("2026-03-04", True, "wednesday"),
    ):
        wall_s = datetime.fromisoformat(f"{day}T12:00Z").timestamp()
        marker.touch()
        os.utime(marker, (0, wall_s if trusted else 0))
        clock = Clock(wall_s=lambda now_s=wall_s: now_s, synchronized=marker)
        with closing(Vault(terminal.folder, "terminal", clock)) as vault:
            vault.audit.append(AuditEntry(action="verify", request_id=name), name.encode())

    def found(day):
        return [each["request_id"] for each in terminal.json("evidence", "list", "--date", day)]

    assert found("2026-03-01") == found("2026-03-05") == []
    assert found("2026-03-02") == ["monday", "clock reset"]
    assert found("2026-03-03") == ["clock reset"]
