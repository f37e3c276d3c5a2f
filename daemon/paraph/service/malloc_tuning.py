"""Settings of the interpreter and the C library that suit a small, long-lived daemon."""

import ctypes
import gc

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8  # from glibc's malloc.h


def settle() -> None:
    """Call it after the imports, and before any thread starts."""
    # Or each full collection would walk every module again, perhaps while a teller waits.
    gc.freeze()
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_ARENA_MAX, 1)  # or each thread keeps a heap of its own peak size
        mallopt(_M_MMAP_THRESHOLD, 256 << 10)  # so that frames and sync batches are given back
        mallopt(_M_TRIM_THRESHOLD, 512 << 10)
