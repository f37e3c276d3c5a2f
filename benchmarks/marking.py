"""How much ink the examiner's report marks, by verdict. Usage: marking.py SVC2004_TASK2_FOLDER"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np

from paraph import build_template, match, read_token
from paraph.signature.attribution import attribute
from paraph.signature.model import default_model
from paraph.text import table


def main(folder: Path) -> None:
    marked = defaultdict(list)
    for writer in range(1, 41):
        tokens = [read_token(folder / f"U{writer}S{number}.TXT") for number in range(1, 41)]
        template = build_template(tokens[:5], check=False)
        for token in tokens[5:]:
            result = match(template, token)
            local = attribute(tokens[:5], [], token, default_model()).local
            marked[result.verdict].append((local[token.pen_down] > result.reject_above).mean())
    rows = [("Verdict", "Signatures", "Marked: median", "5th to 95th percentile", "Over 25%")]
    for verdict, shares in sorted(marked.items()):
        low, median, high = np.percentile(shares, (5, 50, 95))
        over = sum(share > 0.25 for share in shares)
        rows.append((verdict, len(shares), f"{median:.0%}", f"{low:.0%} to {high:.0%}", over))
    print(*table(rows, markdown=True), sep="\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
