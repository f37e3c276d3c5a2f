"""CPU time and memory to draw a prompt, for each script in a process of its own."""

import subprocess
import sys
import time
from pathlib import Path

from paraph.pad.prompt import Labels, Prompt
from paraph.pad.screen.frames import Screen

TEXTS = {
    "en": "Withdraw {},00 € from the account 4821. ",
    "ar": "تحويل {},00 ريال إلى الحساب رقم 4821. ",
    "hi": "खाता संख्या 4821 से ₹{} की निकासी। ",
    "zh": "从尾号4821的账户取款人民币{}元。",
}


def resident_mib() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) / 256


def measure(language: str) -> None:
    before, times = resident_mib(), []
    screen = None
    for first, length in ((0, 40), (1, 40), (2, 200), (20, 2000)):
        text = "".join(TEXTS[language].format(first + n) for n in range(100))[:length]
        start = time.process_time()
        screen = screen or Screen((800, 480), Labels(), language)
        screen.prompt(Prompt(text))
        times.append(f"{1000 * (time.process_time() - start):.0f} ms")
    print(language, *times, f"{resident_mib() - before:.1f} MiB", sep=" | ")


if __name__ == "__main__":
    if sys.argv[1:]:
        measure(sys.argv[1])
    else:
        print("language | first | 40 characters | 200 | 2,000 | memory", flush=True)
        for each in TEXTS:
            subprocess.run([sys.executable, __file__, each], check=True)
