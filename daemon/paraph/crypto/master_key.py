"""Where the key that unlocks a vault comes from."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from paraph.crypto import systemd_creds
from paraph.crypto.systemd_creds import Custody
from paraph.errors import WrongKey
from paraph.folder import MASTER_KEY, shred, write_durably

KEY_BYTES = 32

# systemd hands over a credential already decrypted, so a unit shows how the key is held by
# also passing the stored file under this name.
AT_REST = f"{MASTER_KEY}.stored"


class MasterKey(NamedTuple):
    """The key that opens a vault's keyring, and how it is held."""

    secrets: tuple[bytes, ...]  # while the key is being replaced: the old, then the new
    custody: Custody
    store: Callable[[bytes], None] | None = None  # a service cannot rewrite its credential
    copy_in_clear: bool = False  # in the folder, although the key is a credential

    @property
    def description(self) -> str:
        warning = f", but a copy lies unencrypted in {MASTER_KEY}" if self.copy_in_clear else ""
        return self.custody + warning

    def __repr__(self) -> str:
        return f"<MasterKey from a {self.custody}>"

    def holding(self, *secrets: bytes) -> "MasterKey":
        """Replace what is stored, all at once."""
        assert self.store
        self.store(b"".join(secrets))
        return self._replace(secrets=secrets)


def find_master_key(folder: Path) -> MasterKey | None:
    path, sealed = folder / MASTER_KEY, systemd_creds.sealed_path(folder)
    if credential := _credential():
        master = MasterKey(read_key(credential).secrets, _custody(credential))
    elif sealed.exists() and sealed.stat().st_size:
        data, custody = systemd_creds.unseal(sealed)
        master = MasterKey(_split(data, sealed), custody, partial(systemd_creds.seal, sealed))
    elif not path.exists():
        return None
    elif path.stat().st_mode & 0o077:
        raise WrongKey(f"{path} is open to other users", "run `chmod 600` on it")
    else:
        store = partial(_move, path, sealed) if sealed.exists() else partial(write_durably, path)
        return read_key(path)._replace(store=store)
    if os.access(path, os.R_OK) and any(each in path.read_bytes() for each in master.secrets):
        return master._replace(copy_in_clear=True)
    return master


def load_master_key(folder: Path) -> MasterKey:
    if master := find_master_key(folder):
        return master
    raise WrongKey(f"there is no {MASTER_KEY} in $CREDENTIALS_DIRECTORY or in {folder}")


def ensure_master_key(folder: Path, secret: bytes | None = None) -> MasterKey:
    """The folder's key. If it has none, that is `secret` or a new one."""
    if master := find_master_key(folder):
        return master
    secret, sealed = secret or os.urandom(KEY_BYTES), systemd_creds.sealed_path(folder)
    if sealed.exists():
        systemd_creds.seal(sealed, secret)
    else:
        write_durably(folder / MASTER_KEY, secret)
    return load_master_key(folder)


def read_key(path: Path) -> MasterKey:
    return MasterKey(_split(path.read_bytes(), path), Custody.KEY_FILE)


def _move(path: Path, sealed: Path, data: bytes) -> None:
    systemd_creds.seal(sealed, data)
    shred(path)
    path.unlink(missing_ok=True)


def _split(data: bytes, path: Path) -> tuple[bytes, ...]:
    if len(data) not in (KEY_BYTES, 2 * KEY_BYTES):
        raise WrongKey(f"{path} holds {len(data)} bytes, and a master key is {KEY_BYTES}")
    return tuple(data[at : at + KEY_BYTES] for at in range(0, len(data), KEY_BYTES))


def _credential() -> Path | None:
    folder = os.environ.get("CREDENTIALS_DIRECTORY")
    return Path(folder, MASTER_KEY) if folder and Path(folder, MASTER_KEY).exists() else None


def _custody(credential: Path) -> Custody:
    at_rest = credential.with_name(AT_REST)
    stored = at_rest.read_bytes() if at_rest.exists() else b""
    if stored == credential.read_bytes():
        return Custody.PLAIN_CREDENTIAL
    return systemd_creds.kind_of(stored) or Custody.UNKNOWN_CREDENTIAL
