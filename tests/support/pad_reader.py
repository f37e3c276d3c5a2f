"""Takes signatures from a real USB pad, and prints each one's x, or why there was none.

It first denies itself writable executable memory, as the service's unit does.
"""

import ctypes
import json
import mmap
import sys
import threading
from contextlib import closing

PR_SET_MDWE, REFUSE_EXEC_GAIN = 65, 1


def deny_write_execute():
    ctypes.CDLL(None).prctl(PR_SET_MDWE, *map(ctypes.c_ulong, (REFUSE_EXEC_GAIN, 0, 0, 0)))
    try:
        mmap.mmap(-1, 4096, prot=mmap.PROT_WRITE | mmap.PROT_EXEC)
    except PermissionError:
        return True
    return False


def say(**message):
    print(json.dumps(message), flush=True)


def main(profile, signatures, busy=""):
    say(sandboxed=deny_write_execute())
    from paraph.pad.errors import PadError
    from paraph.pad.pad import Pad, Prompt
    from paraph.pad.profiles import load_profile

    def spin():
        while True:
            pass

    with closing(Pad(load_profile(profile))) as pad:
        pad.surface()
        if busy:
            threading.Thread(target=spin, daemon=True).start()
        for _ in range(int(signatures)):
            try:
                capture = pad.capture(
                    Prompt(), cancel=threading.Event(), timeout_s=60, on_ready=say
                )
                say(x=capture.token.x.tolist(), lost=capture.lost_reports)
            except PadError as error:
                say(error=str(error))


if __name__ == "__main__":
    main(*sys.argv[1:])
