"""Count the reports lost through real libusb: python benchmarks/pad_losses.py

Under umockdev, a pad that holds one report sends 400 samples a second. A process spins on every
core, a thread spins in the reader's own process, and that process has MemoryDenyWriteExecute.
"""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.umockdev import Host

SAMPLES, RATE_HZ = 2000, 400


def measure(name: str) -> str:
    host = Host(name, 1, "busy")
    try:
        host.ready()
        reports = host.reports(np.linspace(0.02, 0.98, SAMPLES))
        began_s = time.monotonic()
        for number, report in enumerate(reports):
            time.sleep(
                max(0, began_s + number / len(reports) * SAMPLES / RATE_HZ - time.monotonic())
            )
            host.port.send([report])
        if host.port.virtual.screen():
            host.port.send(host.reports([0.9], y=0.95))  # OK
        x = (capture := host.hear()).get("x")
        if x is None:
            return f"{capture['error']} | |"
        return f"{SAMPLES - len(x)} | {(np.diff(x) > 0).all()} | {host.sandboxed}"
    finally:
        host.close()


def main() -> None:
    spin = [sys.executable, "-c", "while True: pass"]
    spinners = [subprocess.Popen(spin) for _ in os.sched_getaffinity(0)]
    try:
        print(f"| Pad | Lost of {SAMPLES:,} | In order | Sandboxed |\n| --- | --- | --- | --- |")
        for name in ("wacom-stu-540", "topaz-siglite-lcd-4x3"):
            print(f"| `{name}` | {measure(name)} |", flush=True)
    finally:
        for spinner in spinners:
            spinner.kill()


if __name__ == "__main__":
    main()
