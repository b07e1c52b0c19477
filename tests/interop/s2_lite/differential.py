"""Sends the same requests to `s2 lite` and to Tailrace, and prints where the answers differ.

`s2 lite` listens on every interface, so this refuses to run unless loopback is the only one.
"""

import argparse
import collections
import contextlib
import fcntl
import socket
import struct
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import httpx
from harness.machine import free_port
from harness.processes import clean_environment, wait_until
from harness.server import Server

from .answers import answer
from .known_differences import reconcile
from .random_requests import Request, Requests

REQUESTS_PER_EPISODE = 60
SIOCSIFFLAGS, IFF_UP = 0x8914, 1


def bring_up_loopback() -> None:
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "run this in a network namespace of its own"
    with socket.socket() as control:
        fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))


@contextlib.contextmanager
def s2_lite(program: str, folder: Path) -> Iterator[httpx.Client]:
    port = free_port()
    environment = clean_environment() | {"HOME": str(folder), "SL8_FLUSH_INTERVAL": "1ms"}
    with (folder / "lite.log").open("wb") as log:
        process = subprocess.Popen(
            [program, "lite", "--port", str(port)], env=environment, stdout=log, stderr=log
        )

    def is_healthy() -> bool:
        assert process.poll() is None, (folder / "lite.log").read_text()
        with contextlib.suppress(httpx.ConnectError):
            return client.get("/health").is_success
        return False

    try:
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60, trust_env=False) as client:
            wait_until(is_healthy, "s2 lite to start")
            yield client
    finally:
        process.kill()
        process.wait()


def ask(client: httpx.Client, request: Request) -> dict[str, Any]:
    headers = {name: value.encode() for name, value in request.headers.items()}
    # A server that refuses a request may close the connection with the body unread.
    headers |= {"accept-encoding": b"identity", "connection": b"close"}
    return answer(client.request(request.method, request.path, headers=headers, content=request.body))


def run_episode(lite: httpx.Client, ours: Server, seed: int, tally: collections.Counter[str]) -> bool:
    """Stops at the first difference, since the two servers may hold different data from there on."""
    requests = Requests(str(seed), f"episode-{seed}-basin")
    for step in range(REQUESTS_PER_EPISODE):
        request = requests.next() if step else requests.first()
        theirs, mine = ask(lite, request), ask(ours.http, request)
        tally[f"status {theirs['status']}"] += 1
        tally.update(reconcile(theirs, mine))
        if theirs != mine:
            print(f"seed {seed}, request {step}: {request!s:.1500}")
            print(f"  lite: {theirs!s:.1500}\n  ours: {mine!s:.1500}")
            return False
        if request.method == "DELETE" and mine["status"] == 202:
            # Each server finishes a deletion in its own time, which for lite can be a minute.
            break
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, kind in [("s2", str), ("host", str), ("folder", Path), ("first_seed", int), ("episodes", int)]:
        parser.add_argument(name, type=kind)
    args = parser.parse_args()

    bring_up_loopback()
    ours, tally = Server(args.host, args.folder), collections.Counter[str]()
    try:
        with s2_lite(args.s2, args.folder) as lite:
            ours.start()
            seeds = range(args.first_seed, args.first_seed + args.episodes)
            agreed = [run_episode(lite, ours, seed, tally) for seed in seeds]
    finally:
        ours.kill()
    for name, count in sorted(tally.items()):
        print(f"{count:6} {name}")
    return 0 if all(agreed) else 1


if __name__ == "__main__":
    sys.exit(main())
