"""Every reason that can reach the wire or the audit chain is in the manual, under its status."""

import pkgutil
import re
from importlib import import_module
from pathlib import Path

import paraph
from paraph.errors import ParaphError


def family(kind):
    return [kind, *(each for child in kind.__subclasses__() for each in family(child))]


def test_the_manual_lists_exactly_the_declared_reasons():
    for module in pkgutil.walk_packages(paraph.__path__, "paraph."):
        if module.name.split(".")[1] in ("terminal", "hub", "web"):
            import_module(module.name)
    manual = (Path(__file__).parents[1] / "docs/api.md").read_text()
    listed = {}
    for statuses, reasons in re.findall(r"^\| (`[A-Z_`, ]+) \| (`[a-z`, -]+) \|", manual, re.M):
        listed |= dict.fromkeys(re.findall(r"[a-z-]+", reasons), statuses)
    assert set(listed) == {"internal", *(kind.reason for kind in family(ParaphError))}
    assert all(kind.status in listed[kind.reason] for kind in family(ParaphError))
