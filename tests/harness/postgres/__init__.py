"""A PostgreSQL server of the tests' own, on a free loopback port. It syncs as a real one does."""

import contextlib
import glob
import itertools
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from ..machine import free_port, lacking


class Postgres:
    """A `with` block starts it, and removes it at the end. Given a primary, it is its synchronous standby."""

    def __init__(self, primary=None):
        self.primary = primary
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
            if self.primary:
                self.run(
                    "pg_basebackup", "-D", "data", "-d", self.primary.url(), "-R", "-c", "fast", "--no-sync"
                )
                self.start()
                self.primary.configure(synchronous_standby_names="*")
            else:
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

    def promote(self):
        self.run("pg_ctl", "promote", "-w", "-D", "data")

    @contextlib.contextmanager
    def frozen(self):
        """Its connections stay open and get no answer, as when its machine has vanished."""
        postmaster = (self.folder / "data/postmaster.pid").read_text().split()[0]
        os.kill(int(postmaster), signal.SIGSTOP)
        children = Path(f"/proc/{postmaster}/task/{postmaster}/children").read_text().split()

        def send(how):
            for process in [*children, postmaster]:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(int(process), how)

        send(signal.SIGSTOP)
        try:
            yield
        finally:
            send(signal.SIGCONT)

    def configure(self, **settings):
        """Returns once new connections have these settings, and whatever has changed in its files."""
        loaded = self.sql(self.url(), "SELECT pg_conf_load_time()")
        with (self.folder / "data/postgresql.conf").open("a") as file:
            file.writelines(f"{name} = '{value}'\n" for name, value in settings.items())
        self.run("pg_ctl", "reload", "-D", "data")
        assert any(self.sql(self.url(), "SELECT pg_conf_load_time()") != loaded for _ in range(1000))

    def url(self, name="postgres"):
        return f"postgres://postgres@127.0.0.1:{self.port}/{name}?sslmode=disable"

    def new_database(self):
        """Creates an empty database and returns its URL."""
        name = next(self.names)
        self.run("createdb", "-h", "127.0.0.1", "-p", str(self.port), "-U", "postgres", name)
        return self.url(name)

    def sql(self, url, sql):
        """Returns the rows as lines."""
        return self.run("psql", "-XAtq", "-v", "ON_ERROR_STOP=1", "-c", sql, url).strip()

    def shell(self, script):
        """Runs a script as the server's user, in the folder that holds `data`."""
        self.run("/bin/sh", "-c", script)
