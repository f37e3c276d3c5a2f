"""How a vault fails."""

from paraph.errors import ParaphError


class StoreFault(ParaphError, reason="store-fault", status="INTERNAL"):
    """The disk would not take or give the data. Nothing was changed."""


class Damaged(StoreFault, reason="damaged", status="DATA_LOSS"):
    """Stored bytes are not the ones that were written."""


class FileDamaged(Damaged):
    """SQLite's own pages are at fault, so writing the row again will not help."""

    cause = "the vault's file is damaged"
    remedy = "stop the daemon and run `paraph repair`"


class WrongKey(ParaphError, reason="wrong-key"):
    """The master key is missing, exposed, or not this vault's."""
