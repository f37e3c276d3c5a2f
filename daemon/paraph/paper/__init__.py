"""Comparing scanned signatures with specimen cards. Needs the `paper` extra.

A result says how alike two pictures are. It never authorises a transaction.
"""

from importlib.util import find_spec

from paraph.errors import ParaphError

if not all(map(find_spec, ("skimage", "scipy", "sklearn"))):
    raise ParaphError(
        "paper signatures need the `paper` extra",
        "add it, for example with `pip install '.[paper]'` in Paraph's source folder",
    )

from paraph.paper.comparison import PaperResult, compare, compare_ink
from paraph.paper.layout import NoSignatureError
from paraph.paper.model import PaperModel
from paraph.paper.scans import Region
from paraph.paper.signatures import Signature, read_signature

__all__ = [
    "NoSignatureError",
    "PaperModel",
    "PaperResult",
    "Region",
    "Signature",
    "compare",
    "compare_ink",
    "read_signature",
]
