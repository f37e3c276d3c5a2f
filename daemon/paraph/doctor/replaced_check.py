"""`paraph doctor` on the vaults that restores and repairs have set aside."""

from collections.abc import Iterator
from pathlib import Path

from paraph.doctor.findings import warning
from paraph.store.sqlite.replaced import replaced_vaults
from paraph.v1.maintenance_pb2 import Finding


def check_replaced(folder: Path) -> Iterator[Finding]:
    if names := [path.name for path in replaced_vaults(folder)]:
        yield warning(
            "store",
            f"a restore or repair set aside {', '.join(names)}, with customers' records",
            "delete them once `paraph audit verify` passes and nothing is missing",
        )
