"""Comparing scanned signatures with specimen cards. Needs the `paper` extra.

A result says how alike two pictures are. It never authorises a transaction.
"""

from paraph.extras import require_extra

require_extra("paper")

from paraph.paper.comparison import PaperResult, compare, compare_ink
from paraph.paper.marks import NoSignatureError
from paraph.paper.model import PaperModel
from paraph.paper.scans import Region
from paraph.paper.signatures import SeveralPiecesError, Signature, read_signature

__all__ = [
    "NoSignatureError",
    "PaperModel",
    "PaperResult",
    "Region",
    "SeveralPiecesError",
    "Signature",
    "compare",
    "compare_ink",
    "read_signature",
]
