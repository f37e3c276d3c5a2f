import json
import os
import shutil
import socket
import sqlite3
from contextlib import closing

import pytest

from support.daemon import paraph


def findings(daemon, health, *before):
    """Those of one health, by check."""
    result = daemon.cli(*before, "doctor", "--json")
    report = json.loads(result.out)
    assert result.status == (0 if report["healthy"] else 2)
    assert all(each["remedy"] or each["health"] == "ok" for each in report["findings"])
    return {
        each["check"]: f"{each['detail']}; {each['remedy']}"
        for each in report["findings"]
        if each["health"] == health
    }


def edit(terminal, sql):
    with closing(sqlite3.connect(terminal.folder / "vault.db")) as db, db:
        db.execute(sql)


def test_a_healthy_virtual_terminal_passes_with_warnings(terminal):
    for state in ("not running", "running"):
        text = terminal.run("doctor")
        for check in ("config", "pad", "permissions", "keys", "clock", "disk", "store", "hub"):
            assert f" {check} " in text
        assert f"  {state}\n" in text
        assert {"pad", "keys", "hub"} <= set(findings(terminal, "warning"))
        assert "templates: 2" in findings(terminal, "ok")["store"]
        if not terminal.process:
            terminal.start()


@pytest.mark.parametrize(
    ("check", "saying", "spoil"),
    [
        ("config", "pda", lambda t: t.configure(pda="x")),
        ("config", "keep_uploaded", lambda t: t.configure(keep_uploaded=-1)),
        ("config", "wacom-stu-999", lambda t: t.configure(pad="wacom-stu-999")),
        ("config", "absent.json", lambda t: t.configure(model="absent.json")),
        ("config", "paraph init", lambda t: (t.folder / "paraph.toml").unlink()),
        ("pad", "plug it in", lambda t: t.configure(virtual=False)),
        ("permissions", "groupadd", lambda t: t.configure(teller_group="no-such-group")),
        ("permissions", "chmod", lambda t: (t.folder / "vault.db").chmod(0o644)),
        ("permissions", "chmod", lambda t: t.folder.chmod(0o777)),
        ("keys", "no master.key", lambda t: (t.folder / "master.key").unlink()),
        ("keys", "does not open", lambda t: (t.folder / "master.key").write_bytes(bytes(32))),
        ("store", "restore", lambda t: (t.folder / "vault.db").unlink()),
        ("store", "repair", lambda t: (t.folder / "vault.db").write_bytes(b"x" * 8192)),
        ("store", "record: 1", lambda t: edit(t, "UPDATE subjects SET data = 'x' WHERE id = 1")),
        ("store", "chain", lambda t: edit(t, "DELETE FROM audit WHERE sequence = 2")),
    ],
)
def test_each_fault_is_named_with_its_remedy(terminal, check, saying, spoil):
    spoil(terminal)
    faults = findings(terminal, "fault")
    assert list(faults) == [check]
    assert saying in faults[check]


def test_several_faults_are_reported_at_once(terminal, monkeypatch):
    usage = shutil.disk_usage(terminal.folder)._replace(free=1 << 20)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    (terminal.folder / "master.key").unlink()
    with socket.create_server(("127.0.0.1", 0)) as other:
        terminal.configure(listen=f"127.0.0.1:{other.getsockname()[1]}")
        assert list(findings(terminal, "fault")) == ["config", "keys", "disk"]


def test_a_running_daemon_foresees_what_would_stop_its_next_start(terminal):
    terminal.start().configure(adapt="yes")
    (terminal.folder / "master.key").write_bytes(os.urandom(32))
    assert list(findings(terminal, "fault")) == ["config", "keys"]


def test_the_hub_is_checked_and_being_offline_is_no_fault(terminal, hub):
    assert hub.address in findings(terminal.join(hub), "ok")["hub"]
    assert "offline: 1" in findings(hub, "warning")["fleet"]
    terminal.start().sync()
    assert "hub" in findings(hub, "ok", "--terminal", "t")
    assert "fleet" in findings(hub, "ok")
    terminal.stop()
    assert not findings(hub.stop(), "fault")
    assert "no link" in findings(terminal, "warning")["hub"]
    assert paraph("--dir", terminal.folder, "doctor").status == 0
