"""Which terminals have been lent which visiting customers' templates."""

from paraph.store.vault import Vault

_DAY_MS = 86_400_000


class Loans:
    """A hub's table of loans. They are remembered for good, for the day a terminal is stolen."""

    def __init__(self, vault: Vault) -> None:
        self._vault, self._db = vault, vault.db

    def note(self, terminal: str, subject: str) -> None:
        self._db.rows(
            "INSERT INTO loans (terminal, key, at_ms) VALUES (?, ?, ?) "
            "ON CONFLICT (terminal, key) DO UPDATE SET at_ms = excluded.at_ms",
            *(terminal, self._vault.tables.key("subject", subject), self._now_ms()),
        )

    def count_today(self, terminal: str) -> int:
        sql = "SELECT count(*) FROM loans WHERE terminal = ? AND at_ms > ?"
        return int(self._db.value(sql, terminal, self._now_ms() - _DAY_MS))

    def lent_today(self, terminal: str, subject: str) -> bool:
        at_ms = self._last_ms(terminal, subject)
        return at_ms is not None and at_ms > self._now_ms() - _DAY_MS

    def ever_lent(self, terminal: str, subject: str) -> bool:
        return self._last_ms(terminal, subject) is not None

    def _last_ms(self, terminal: str, subject: str) -> int | None:
        sql = "SELECT at_ms FROM loans WHERE terminal = ? AND key = ?"
        at_ms: int | None = self._db.value(
            sql, terminal, self._vault.tables.key("subject", subject)
        )
        return at_ms

    def _now_ms(self) -> int:
        return self._vault.clock.running_ms()
