import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from paraph.swap import exposed_swap
from support.daemon import Terminal

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
UNABLE = ["prlimit", "--memlock=8388608", "setpriv", "--bounding-set=-ipc_lock"]


def machine(root, swap, **sysfs):
    files = {"proc/swaps": f"Filename Type Size Used Priority\n{swap} partition 2097148 0 100\n"}
    for name, text in (files | sysfs).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


@pytest.mark.parametrize(
    ("swap", "file", "text", "exposed"),
    [
        ("/dev/zram0", "zram0/backing_dev", "/dev/loop0", True),  # as rpi-swap sets it up
        ("/dev/zram0", "zram0/backing_dev", "none", False),
        ("/dev/zram0", "zram0/size", "1", False),
        ("/var/swap", "zram0/size", "1", True),
        ("/dev/dm-1", "dm-1/dm/uuid", "CRYPT-PLAIN-swap", False),
        ("/dev/dm-1", "dm-1/dm/uuid", "LVM-abc", True),
    ],
)
def test_which_swap_reaches_a_disk_in_clear(tmp_path, swap, file, text, exposed):
    root = machine(tmp_path, swap, **{f"sys/block/{file}": f"{text}\n"})
    assert exposed_swap(root) == [swap] * exposed


@pytest.mark.parametrize(
    ("prefix", "verdict"),
    [pytest.param([], "_OK", marks=needs_root), pytest.param(UNABLE, "_FAULT", marks=needs_root)],
)
def test_doctor_fails_where_memory_cannot_be_locked(tmp_path, prefix, verdict):
    script = (
        "import pathlib, sys; from paraph.doctor.host_checks import check_swap\n"
        "print(*check_swap(pathlib.Path(sys.argv[1])))"
    )
    command = [*prefix, sys.executable, "-c", script, machine(tmp_path, "/var/swap")]
    said = subprocess.check_output(command, text=True)
    assert verdict in said and "/var/swap" in said


@needs_root
def test_all_that_the_daemon_can_write_is_locked(tmp_path):
    with Terminal(tmp_path / "t").init().start() as terminal:
        terminal.enrol("ada")
        smaps = Path(f"/proc/{terminal.process.pid}/smaps").read_text()
    writable = [flags.split() for flags in re.findall(r"VmFlags:(.* wr .*)", smaps)]
    assert len(writable) > 50 and all("lo" in flags for flags in writable)
