"""import-linter sees imports. This sees the other way to the database: a vault's attribute."""

import ast
from pathlib import Path

import paraph

SOURCE = Path(paraph.__file__).parent


def test_only_the_store_reaches_for_a_vaults_database():
    reaching = {
        path.relative_to(SOURCE).parts[0]
        for path in SOURCE.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Attribute) and node.attr == "db"
    }
    assert reaching == {"store"}
