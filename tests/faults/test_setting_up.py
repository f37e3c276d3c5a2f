import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from paraph.cli import main
from paraph.folder import locked
from paraph.store.vault import Vault
from paraph.v1.store_pb2 import HubState, Membership
from support.daemon import Terminal, paraph

INITS = {
    "terminal": ["init", "--pad", "wacom-stu-540", "--virtual"],
    "hub": ["hub", "init", "--listen", "127.0.0.1:1"],
}
each_kind = pytest.mark.parametrize("kind", INITS)

# Forks once for each step, which saves an interpreter's start-up, and dies at that fsync.
KILLER = """
import itertools, os, signal, sys
import paraph.hub.admin.initialise, paraph.terminal.admin.initialise
from paraph.cli import main

for step in itertools.count():
    if not os.fork():
        steps = itertools.count()
        os.fsync = lambda _: next(steps) == step and os.kill(os.getpid(), signal.SIGKILL)
        os._exit(main(["--dir", str(step), *sys.argv[1:], "--save-key", f"{step}.key"]))
    if os.wait()[1] != signal.SIGKILL:
        break
"""


def command(folder, *words):
    return [sys.executable, "-m", "paraph", "--dir", folder, *words]


def is_set_up(folder):
    return any(folder.glob("*.toml"))


def seals_to(folder, kind, key_file):
    vault = Vault(folder, kind)
    holder = (
        vault.state.get("hub", HubState)
        if kind == "hub"
        else vault.state.get("membership", Membership).policy
    )
    vault.close()
    key = load_pem_private_key(key_file.read_bytes(), None)
    return holder.evidence_key == key.public_key().public_bytes_raw()


@each_kind
def test_a_killed_init_is_finished_by_the_same_line(tmp_path, kind):
    subprocess.run([sys.executable, "-c", KILLER, *INITS[kind]], cwd=tmp_path, check=True)
    folders = [path for path in tmp_path.iterdir() if path.is_dir()]
    assert sum(not is_set_up(folder) for folder in folders) >= 10
    for folder in folders:
        key = folder.with_suffix(".key")
        if not is_set_up(folder):
            result = paraph("--dir", folder, *INITS[kind], "--save-key", key)
            assert (result.status, result.out) == (0, ""), result
        assert seals_to(folder, kind, key)
        assert key.stat().st_mode & 0o777 == 0o600
        assert paraph("--dir", folder, "audit", "verify").status == 0


@each_kind
def test_a_key_that_cannot_be_printed_sets_nothing_up(tmp_path, kind):
    folder, key = tmp_path / "d", tmp_path / "evidence.key"
    with Path("/dev/full").open("w") as full:
        result = subprocess.run(command(folder, *INITS[kind]), stdout=full, stderr=subprocess.PIPE)
    assert (result.returncode, list(folder.iterdir())) == (2, [])
    assert b"could not be printed" in result.stderr
    with key.open("w") as file:
        key.chmod(0o644)
        subprocess.run(command(folder, *INITS[kind]), stdout=file, check=True)
    assert key.stat().st_mode & 0o777 == 0o600
    assert seals_to(folder, kind, key)


def test_a_key_file_is_never_overwritten(tmp_path):
    key, words = tmp_path / "evidence.key", INITS["terminal"]
    assert paraph("--dir", tmp_path / "a", *words, "--save-key", key).status == 0
    before = key.read_bytes()
    for name in "ab":
        assert paraph("--dir", tmp_path / name, *words, "--save-key", key).status == 2
    assert key.read_bytes() == before
    assert not is_set_up(tmp_path / "b")


def test_a_used_vault_that_lost_its_configuration_is_kept(terminal):
    terminal.stop()
    (terminal.folder / "paraph.toml").rename(terminal.folder / "mislaid")
    assert "already holds vault.db" in terminal.cli(*INITS["terminal"]).err
    (terminal.folder / "mislaid").rename(terminal.folder / "paraph.toml")
    assert "alice" in terminal.run("template", "list")


def test_of_several_inits_at_once_one_succeeds(tmp_path):
    def init(key):
        return main(["--dir", str(tmp_path / "d"), *INITS["terminal"], "--save-key", str(key)])

    keys = [tmp_path / f"{number}.key" for number in range(6)]
    with ThreadPoolExecutor(6) as pool:
        assert sorted(pool.map(init, keys)) == [0, 2, 2, 2, 2, 2]
    (key,) = filter(os.path.exists, keys)
    assert seals_to(tmp_path / "d", "terminal", key)


def test_commands_take_turns_after_a_killed_daemon(tmp_path):
    with Terminal(tmp_path / "t").init().start() as terminal:
        terminal.stop(kill=True)
        with locked(terminal.folder):  # as the first of them would, before it clears the sockets
            lists = [subprocess.Popen(command(terminal.folder, "template", "list")) for _ in "abc"]
            with pytest.raises(subprocess.TimeoutExpired):
                lists[0].wait(2)
        assert [each.wait(60) for each in lists] == [0, 0, 0]
