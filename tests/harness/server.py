"""A running Tailrace, under our host or under Spin, and clients for it."""

import contextlib
import fcntl
import os
import signal
import socket
import subprocess

import boto3
import botocore.config
import httpx

from .machine import free_port
from .processes import ROOT, TAILRACE, clean_environment, program, wait_until


class Server:
    """`host` is "tailrace" or "spin". `settings` are the handler's, such as root_token or test_clock.

    `flags` go to the command, and `prefix` before it. `database` is a path or a URL.
    """

    def __init__(self, host, folder, database=None, flags=(), prefix=(), **settings):
        self.host, self.folder, self.flags, self.prefix = host, folder, flags, prefix
        self.database = str(database or folder / ("sqlite_db.db" if host == "spin" else "tailrace.db"))
        self.settings = {k: str(v).lower() if isinstance(v, bool) else str(v) for k, v in settings.items()}
        self.token = settings.get("root_token", "any")
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.log = folder / "server.log"
        self.process = None
        headers = {"authorization": f"Bearer {self.token}"}
        # Plain HTTP/1.1, with the root token if there is one.
        # Threads share it, and a pool that trims idle connections can close one that was just taken.
        pool = httpx.Limits(max_connections=100, max_keepalive_connections=100)
        self.http = httpx.Client(base_url=self.url, headers=headers, timeout=60, trust_env=False, limits=pool)

    def command(self):
        listen, settings = ["--listen", f"127.0.0.1:{self.port}"], dict(self.settings)
        if self.host == "tailrace":
            return [TAILRACE, "serve", *listen, "--db", self.database], "TAILRACE_", settings
        manifest = "spin.toml"
        if self.database.startswith("postgres"):
            manifest, settings["database_url"] = "spin-postgres.toml", self.database
        command = [program("spin"), "up", "-f", ROOT / manifest, *listen, "--state-dir", self.folder]
        return command, "SPIN_VARIABLE_", settings

    def start(self):
        self.spawn()
        wait_until(self.is_listening, "the server to start", timeout_secs=240)
        return self

    def spawn(self):
        command, prefix, settings = self.command()
        environment = clean_environment() | {prefix + name.upper(): value for name, value in settings.items()}
        with self.log.open("ab") as log:
            self.log_start = log.tell()
            self.process = subprocess.Popen(
                [*self.prefix, *command, *self.flags],
                env=environment,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def is_listening(self):
        assert self.process.poll() is None, self.log.read_text()
        with socket.socket() as probe:
            is_open = probe.connect_ex(("127.0.0.1", self.port)) == 0
        # Both hosts bind before they are ready, and then print their address.
        return is_open and f":{self.port}".encode() in self.log.read_bytes()[self.log_start :]

    def stop(self, how=signal.SIGTERM):
        """Signals the server, and any child of it, and returns its exit code."""
        if self.process is None:
            return None
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, how)
        process, self.process = self.process, None
        return process.wait(timeout=60)

    def kill(self):
        self.stop(signal.SIGKILL)

    def is_database_locked(self):
        with open(self.database + "-lock") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return False

    def aws(self, service, access_key_id="tailrace", secret=None, **config):
        """A boto3 client for "dynamodb", "dynamodbstreams" or "lambda"."""
        return boto3.client(
            service,
            endpoint_url=self.url,
            region_name=self.settings.get("region", "us-east-1"),
            aws_access_key_id=access_key_id,
            aws_secret_access_key=secret or self.token,
            config=botocore.config.Config(**{"retries": {"total_max_attempts": 1}, "proxies": {}} | config),
        )

    def aws_environment(self):
        """The whole environment of a program on an AWS SDK, which leads it to this server alone."""
        return {
            "PATH": os.environ["PATH"],
            "AWS_ENDPOINT_URL": self.url,
            "AWS_REGION": self.settings.get("region", "us-east-1"),
            "AWS_ACCESS_KEY_ID": "tailrace",
            "AWS_SECRET_ACCESS_KEY": self.token,
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def advance_clock(self, advance_ms):
        """Needs `test_clock=True` or `test_mode=True`."""
        self.http.post("/_tailrace/clock", json={"advance_ms": advance_ms}).raise_for_status()

    def reshard(self, table, action):
        """`action` is "roll" or "split". This and the faults need `test_mode=True`."""
        self.http.post("/_tailrace/shards", json={"table": table, "action": action}).raise_for_status()

    def add_fault(self, operation, fault, **more):
        body = {"operation": operation, "fault": fault, **more}
        self.http.post("/_tailrace/faults", json=body).raise_for_status()

    def faults(self):
        """Those that have not been used up."""
        return self.http.get("/_tailrace/faults").raise_for_status().json()["faults"]

    def sweep(self):
        while self.http.post("/_tailrace/sweep").raise_for_status().json()["more"]:
            pass
