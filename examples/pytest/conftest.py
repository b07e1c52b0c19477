"""Fixtures that give each test a server as `init.json` describes it. Copy both files into your suite.

One server serves the whole session. It is `tailrace` on PATH, or what the variable TAILRACE names.
"""

import json
import os
import subprocess
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import boto3
import botocore.config
import pytest

INIT_FILE = Path(__file__).with_name("init.json")
GREETING = "Tailrace is listening on "


class Tailrace:
    def __init__(self, url: str) -> None:
        self.url = url
        self.dynamodb, self.streams = self.client("dynamodb"), self.client("dynamodbstreams")
        self.http = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def client(self, service: str) -> Any:
        return boto3.client(
            service,
            endpoint_url=self.url,
            region_name="us-east-1",
            aws_access_key_id="tailrace",
            aws_secret_access_key="any",
            config=botocore.config.Config(proxies={}),
        )

    def post(self, route: str, **members: object) -> Any:
        """Calls one of the routes under `/_tailrace/`, such as `post("clock", advance_ms=1000)`."""
        body, headers = json.dumps(members).encode(), {"content-type": "application/json"}
        request = urllib.request.Request(f"{self.url}/_tailrace/{route}", body, headers)
        with self.http.open(request, timeout=60) as response:
            return json.loads(response.read() or "null")


@pytest.fixture(scope="session")
def tailrace_process() -> Iterator[Tailrace]:
    command = [os.environ.get("TAILRACE", "tailrace"), "serve", "--listen", "127.0.0.1:0"]
    command += ["--db", ":memory:", "--test-mode", "--init-file", str(INIT_FILE)]
    # A variable such as TAILRACE_ROOT_TOKEN is meant for another server than this.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("TAILRACE_")}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            # The server prints its address once it is ready. Port 0 has given it a free port.
            greeting = next((line for line in process.stdout or [] if line.startswith(GREETING)), None)
            assert greeting, "the server did not start; its standard error says why"
            yield Tailrace(greeting.removeprefix(GREETING).strip())
        finally:
            process.terminate()


@pytest.fixture
def tailrace(tailrace_process: Tailrace) -> Tailrace:
    tailrace_process.post("reset")
    return tailrace_process
