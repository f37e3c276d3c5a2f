"""Keeping a process that holds keys out of swap.

A unit's MemorySwapMax= does nothing on a Pi, whose kernel has the memory cgroup off.
"""

import ctypes
import re
import resource
from pathlib import Path

_MCL_CURRENT, _MCL_FUTURE, _MCL_ONFAULT = 1, 2, 4  # the last takes no page until it is used
_CAP_IPC_LOCK = 1 << 14


def lock_memory() -> bool:
    """Whether all of this process, now and later, stays in RAM.

    Under any limit it does not try, since allocations past the limit would fail.
    """
    capabilities = re.findall(r"CapEff:\s*(\w+)", Path("/proc/self/status").read_text())[0]
    unlimited = resource.getrlimit(resource.RLIMIT_MEMLOCK)[0] == resource.RLIM_INFINITY
    if not (unlimited or int(capabilities, 16) & _CAP_IPC_LOCK):
        return False
    return not ctypes.CDLL(None).mlockall(_MCL_CURRENT | _MCL_FUTURE | _MCL_ONFAULT)


def exposed_swap(root: Path = Path("/")) -> list[str]:
    """The swap areas from which a page could reach a disk in clear."""
    names = (line.split()[0] for line in _text(root / "proc/swaps").splitlines()[1:])
    return [name for name in names if _exposed(root / "sys/block", name)]


def _exposed(blocks: Path, name: str) -> bool:
    device = blocks / name.removeprefix("/dev/")
    if name.startswith("/dev/zram"):  # Raspberry Pi OS has it write idle pages to /var/swap
        return _text(device / "backing_dev").strip() not in ("", "none")
    return not (name.startswith("/dev/dm-") and _text(device / "dm/uuid").startswith("CRYPT-"))


def _text(path: Path) -> str:
    return path.read_text() if path.exists() else ""
