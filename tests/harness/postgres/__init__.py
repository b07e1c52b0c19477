"""A PostgreSQL server of the tests' own, on a free loopback port. It syncs as a real one does."""

import glob
import itertools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from ..machine import free_port, lacking


class Postgres:
    """A `with` block starts it, and removes it at the end."""

    def __init__(self):
        # Debian keeps the server's programs off PATH.
        found = sorted(glob.glob("/usr/lib/postgresql/*/bin/initdb")) or [shutil.which("initdb")]
        if not found[-1]:
            lacking("POSTGRESQL IS NOT INSTALLED: its store was not tested")
        self.bin = Path(found[-1]).resolve().parent
        # PostgreSQL refuses to run as root.
        self.user = "nobody" if os.geteuid() == 0 else None
        self.folder = Path(tempfile.mkdtemp(prefix="tailrace-postgres-"))
        if self.user:
            shutil.chown(self.folder, self.user)
        self.port = free_port()
        self.names = (f"tailrace_{n}" for n in itertools.count())

    def __enter__(self):
        try:
            self.run("initdb", "-D", "data", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-sync")
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        if (self.folder / "data/postmaster.pid").exists():
            self.crash()
        shutil.rmtree(self.folder)

    def run(self, program, *args):
        """`program` is one of PostgreSQL's, or an absolute path."""
        done = subprocess.run(
            [self.bin / program, *args],
            cwd=self.folder,
            user=self.user,
            env=os.environ | {"HOME": str(self.folder)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k '' -c max_connections=300"
        self.run("pg_ctl", "start", "-w", "-D", "data", "-l", "log", "-o", options)

    def crash(self):
        """Ends it with no checkpoint, so that the next start has to recover."""
        self.run("pg_ctl", "stop", "-w", "-D", "data", "-m", "immediate")

    def new_database(self):
        """Creates an empty database and returns its URL."""
        name = next(self.names)
        self.run("createdb", "-h", "127.0.0.1", "-p", str(self.port), "-U", "postgres", name)
        return f"postgres://postgres@127.0.0.1:{self.port}/{name}?sslmode=disable"

    def sql(self, url, sql):
        """Returns the rows as lines."""
        return self.run("psql", "-XAtq", "-v", "ON_ERROR_STOP=1", "-c", sql, url).strip()

    def shell(self, script):
        """Runs a script as the server's user, in the folder that holds `data`."""
        self.run("/bin/sh", "-c", script)
