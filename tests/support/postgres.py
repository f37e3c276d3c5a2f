"""A real PostgreSQL server of the tests' own, on loopback, with a password."""

import itertools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import psycopg

from support.daemon import free_address

PASSWORD = "s3cret-0f-the-database"


def programs():
    """Debian keeps them off the path."""
    return max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)


class Postgres:
    """A context manager. The hub's role owns its database, and has no other privilege."""

    def __init__(self, *settings):
        self._user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        self.folder, self._numbers = Path(tempfile.mkdtemp(prefix="paraph-pg-")), itertools.count()
        self.data, self.address, self._settings = self.folder / "data", free_address(), settings

    def __enter__(self):
        if self._user:
            shutil.chown(self.folder, self._user)
        auth = "--auth-local=trust", "--auth-host=scram-sha-256"
        self._run("initdb", "--no-sync", "--no-locale", "-EUTF8", "-Uadmin", *auth, self.data)
        self.start()
        self.sql(f"CREATE ROLE paraph LOGIN PASSWORD '{PASSWORD}'")
        return self

    def __exit__(self, *error):
        self.stop(check=False)
        shutil.rmtree(self.folder)

    def start(self):
        options = [f"-h 127.0.0.1 -p {self._port} -k {self.folder}"]
        options += [f"-c {setting}" for setting in self._settings]
        log = self.folder / "log"
        self._run("pg_ctl", "start", "-w", "-D", self.data, "-l", log, "-o", " ".join(options))

    def stop(self, check=True):
        """As a crash would: the next start recovers from the write-ahead log."""
        self._run("pg_ctl", "stop", "-m", "immediate", "-D", self.data, check=check)

    def new_database(self):
        """Returns its URL."""
        name = f"hub{next(self._numbers)}"
        self.sql(f"CREATE DATABASE {name} OWNER paraph STRATEGY file_copy")
        return f"postgresql://paraph:{PASSWORD}@{self.address}/{name}"

    def dump(self, url):
        return self._run("pg_dump", "--dbname", url)

    def restore(self, url, dump):
        name = url.rpartition("/")[2]
        self.sql(f"DROP DATABASE {name} WITH (FORCE)")
        self.sql("CREATE DATABASE restoring OWNER paraph STRATEGY file_copy")
        self._run("psql", "-v", "ON_ERROR_STOP=1", url.removesuffix(name) + "restoring", input=dump)
        self.sql(f"ALTER DATABASE restoring RENAME TO {name}")

    def sql(self, statement, url="/postgres"):
        """As the server's administrator."""
        where = {"host": str(self.folder), "port": self._port, "dbname": url.rpartition("/")[2]}
        with psycopg.connect(user="admin", autocommit=True, **where) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    @property
    def _port(self):
        return self.address.rpartition(":")[2]

    def _run(self, program, *words, check=True, input=None):
        command = [programs() / program, *words]
        done = subprocess.run(
            command, user=self._user, cwd=self.folder, capture_output=True, input=input
        )
        assert not (check and done.returncode), done.stderr.decode()
        return done.stdout
