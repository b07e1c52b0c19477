"""What the two servers share: a process, a port and a folder."""

import contextlib
import itertools
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path
from urllib.parse import urlsplit

from ..machine import free_port

INSTALLED = Path(os.environ.get("TEST_DATABASES") or Path(__file__).resolve().parents[3] / "target/databases")
USER, PASSWORD = "tailrace", "correct-horse"


class Daemon:
    """A `with` block starts it, and removes it at the end. With `login`, it wants `USER` and `PASSWORD`."""

    def __init__(self, login=False):
        self.folder = Path(tempfile.mkdtemp(prefix=f"tailrace-{type(self).__name__.lower()}-"))
        self.port, self.process, self.login = free_port(), None, login
        self.credentials = f"{USER}:{PASSWORD}@" if login else ""
        self.names = (f"tailrace_{n}" for n in itertools.count())

    def __enter__(self):
        try:
            self.start()
            self.set_up()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.crash()
        shutil.rmtree(self.folder)

    def start(self):
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(
                self.command(), cwd=self.folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        self.wait_for(self.answers)

    def crash(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def wait_for(self, condition):
        deadline = time.monotonic() + 280
        while self.process.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(OSError, AssertionError):
                if condition():
                    return
            time.sleep(0.2)
        raise AssertionError((self.folder / "log").read_text()[-4000:])


def name_in(url):
    return urlsplit(url).path[1:]


def receive(connection, size):
    data = b""
    while len(data) < size:
        part = connection.recv(size - len(data))
        assert part, "the server hung up"
        data += part
    return data
