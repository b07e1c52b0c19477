"""A SeaweedFS server on loopback, with one S3 bucket.

Run as a module, it prints its variables, and serves until its input ends.
"""

import os
import signal
import subprocess
import sys
import tempfile
import time
import urllib.request

from .machine import free_port

BUCKET = "archive"
CREDENTIALS = {"AWS_ACCESS_KEY_ID": "tailrace-test", "AWS_SECRET_ACCESS_KEY": "not-a-real-secret"}


class Seaweed:
    def __init__(self, program):
        self.program = program
        names = [
            f"{role}.port{kind}" for role in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")
        ]
        self.ports = {name: free_port() for name in names}
        self.url = f"http://127.0.0.1:{self.ports['s3.port']}"
        self.variables = CREDENTIALS | {
            "AWS_ENDPOINT": self.url,
            "AWS_ALLOW_HTTP": "true",
            "AWS_REGION": "us-east-1",
        }

    def __enter__(self):
        self.folder = tempfile.TemporaryDirectory()
        flags = [f"-{name}={port}" for name, port in self.ports.items()]
        flags += [
            "-ip=127.0.0.1",
            "-s3",
            "-s3.port.iceberg=0",
            "-master.peers=none",
            "-master.telemetry=false",
        ]
        flags += ["-master.volumeSizeLimitMB=1024", "-volume.max=32", f"-dir={self.folder.name}"]
        self.process = subprocess.Popen(
            [self.program, "server", *flags],
            env=os.environ | CREDENTIALS,
            cwd=self.folder.name,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        try:
            self.await_bucket()
        except BaseException:
            self.__exit__()
            raise
        return self

    def await_bucket(self):
        """A file that is large enough to need a volume makes the bucket, and shows that all parts are up."""
        opener, deadline = (
            urllib.request.build_opener(urllib.request.ProxyHandler({})),
            time.monotonic() + 120,
        )
        filer = f"http://127.0.0.1:{self.ports['filer.port']}"
        while True:
            try:
                opener.open(
                    urllib.request.Request(f"{filer}/buckets/{BUCKET}/ready", bytes(9999), method="PUT"),
                    timeout=60,
                )
                return opener.open(f"{self.url}/healthz", timeout=60)
            except OSError:
                assert self.process.poll() is None and time.monotonic() < deadline, "SeaweedFS did not start"
                time.sleep(0.2)

    def freeze(self, is_frozen):
        self.process.send_signal(signal.SIGSTOP if is_frozen else signal.SIGCONT)

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self.folder.cleanup()


if __name__ == "__main__":
    with Seaweed(sys.argv[1]) as seaweed:
        print(*(f"{name}={value}" for name, value in seaweed.variables.items()), flush=True)
        sys.stdin.read()
