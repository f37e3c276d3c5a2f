"""Signed PDFs, as far as they are made and checked outside the daemon."""

import warnings

from paraph.extras import require_extra

require_extra("pdf")
# pyHanko imports DSA, of which cryptography warns. Nothing here uses it.
warnings.filterwarnings("ignore", "DSA is deprecated", module="pyhanko")
