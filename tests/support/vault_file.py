"""A stopped daemon's vault, as a failing card or someone without the key could change it."""

import sqlite3
from contextlib import closing


def sql(daemon, statement, *values):
    with closing(sqlite3.connect(daemon.folder / "vault.db", isolation_level=None)) as db:
        return db.execute(statement, values).fetchall()


def flip(daemon, table, column, where):
    """One bit, in the middle of each row's value."""
    rows = sql(daemon, f"SELECT rowid, {column} FROM {table} WHERE {where}")
    assert rows
    for row_id, value in rows:
        changed = bytearray(value)
        changed[len(changed) // 2] ^= 1
        sql(daemon, f"UPDATE {table} SET {column} = ? WHERE rowid = ?", changed, row_id)


def remember(daemon, table, where):
    """Returns what puts these rows back as they are now."""
    rows = sql(daemon, f"SELECT * FROM {table} WHERE {where}")
    assert rows

    def put_back():
        for row in rows:
            sql(daemon, f"REPLACE INTO {table} VALUES ({', '.join('?' * len(row))})", *row)

    return put_back


def wipe_root_page(daemon, name):
    """Of a table or an index."""
    [(page,)] = sql(daemon, "SELECT rootpage FROM sqlite_master WHERE name = ?", name)
    [(size,)] = sql(daemon, "PRAGMA page_size")
    with (daemon.folder / "vault.db").open("r+b") as file:
        file.seek((page - 1) * size)
        file.write(bytes(size))
