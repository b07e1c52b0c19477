"""The archive on a real S3 server, SeaweedFS."""

import contextlib
import re
import socket
import socketserver
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import boto3
import pytest
from harness.archives import archive, fill
from harness.processes import TAILRACE, clean_environment, program, wait_until
from harness.seaweed import BUCKET, CREDENTIALS, Seaweed
from harness.workload import RECORDS, S2_HEADERS, append, create_stream, read_bodies


@pytest.fixture(scope="module")
def seaweed():
    with Seaweed(program("weed")) as seaweed:
        yield seaweed


@contextlib.contextmanager
def relay(port, sent):
    """Passes connections on to a port, and adds what the clients send to `sent`. Gives its URL."""

    def pump(source, sink, seen):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 20):
                seen.append(data)
                sink.sendall(data)

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", port)) as server:
                threading.Thread(target=pump, args=[server, self.request, []], daemon=True).start()
                pump(self.request, server, sent)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as listener:
        listener.daemon_threads = True
        threading.Thread(target=listener.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{listener.server_address[1]}"
        finally:
            listener.shutdown()


def start(launch, variables, name, store="tailrace", **options):
    prefix = ["env", *(f"{variable}={value}" for variable, value in variables.items())]
    server = launch(store, prefix=prefix, archive=f"s3://{BUCKET}/{name}/", test_clock=True, **options)
    create_stream(server)
    return server


def objects(seaweed, name):
    s3 = boto3.client(
        "s3", "us-east-1", endpoint_url=seaweed.url, **{k.lower(): v for k, v in CREDENTIALS.items()}
    )
    return s3.list_objects_v2(Bucket=BUCKET, Prefix=f"{name}/logs/").get("Contents", [])


@pytest.mark.parametrize("store", ["tailrace", "tailrace-postgres"])
def test_a_seek_is_one_ranged_get_and_a_catch_up_reads_ahead(launch, seaweed, name, store):
    sent = []

    def gets():
        requests = re.findall(rb"GET [^\n]*/logs/.*?range: bytes=(\d+)-(\d+)", b"".join(sent), re.DOTALL)
        sent.clear()
        return [int(last) - int(first) + 1 for first, last in requests]

    with relay(seaweed.ports["s3.port"], sent) as url:
        server = start(launch, seaweed.variables | {"AWS_ENDPOINT": url}, name, store)
        bodies = fill(server, 20)
        middle = server.http.get(RECORDS, params={"seq_num": 505, "count": 1}, headers=S2_HEADERS).json()[
            "records"
        ][0]
        archive(server, 9_900_000)
        gets()
        page = server.http.get(
            RECORDS, params={"timestamp": middle["timestamp"], "count": 1}, headers=S2_HEADERS
        )
        assert page.json()["records"][0]["body"] == bodies[500]
        [size] = gets()
        assert size < 256 * 1024
        assert read_bodies(server) == bodies
        # The first object takes two, and each later one is fetched whole before the reader gets there.
        assert len(gets()) == len(objects(seaweed, name)) + 1

        server.http.delete("/v1/streams/events", headers=S2_HEADERS).raise_for_status()
        server.advance_clock(3_600_000)
        wait_until(lambda: objects(seaweed, name) == [], "the objects to go")


def test_an_archive_that_hangs_holds_up_only_the_reads_that_need_it(launch, seaweed, name):
    server = start(launch, seaweed.variables, name, max_instances=6)
    bodies = fill(server, 1)
    archive(server, 490_000)
    bodies += fill(server, 1)

    def read(seq_num):
        return server.http.get(RECORDS, params={"seq_num": seq_num}, headers=S2_HEADERS).status_code

    seaweed.freeze(True)
    try:
        for _ in range(2):
            server.advance_clock(2 * 3_600_000)
            server.http.post("/_tailrace/sweep?only=database").raise_for_status()
        with ThreadPoolExecutor(12) as pool:
            cold = [pool.submit(read, 0) for _ in range(12)]
            wait_until(lambda: sum(reading.done() for reading in cold) >= 9, "the surplus to be refused")
            assert (append(server, "new").status_code, read(50), server.http.get("/health").status_code) == (
                200,
                200,
                200,
            )
            assert not all(reading.done() for reading in cold)
            assert {reading.result() for reading in cold} == {503}
    finally:
        seaweed.freeze(False)
    archive(server, 990_000)
    assert read_bodies(server) == [*bodies, "new"]


@pytest.mark.parametrize(
    "change, cause",
    [
        ({"AWS_SECRET_ACCESS_KEY": "hunter2"}, "refuses the credentials"),
        ({"AWS_ALLOW_HTTP": "false"}, "AWS_ALLOW_HTTP"),
    ],
)
def test_a_mistake_in_the_variables_stops_the_start(seaweed, tmp_path, change, cause):
    command = [TAILRACE, "serve", "--listen", "127.0.0.1:0", "--archive", f"s3://{BUCKET}/a"]
    environment = clean_environment() | seaweed.variables | change
    done = subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert done.returncode == 1 and cause in done.stderr and "hunter2" not in done.stderr, done.stderr
    assert list(tmp_path.iterdir()) == []
