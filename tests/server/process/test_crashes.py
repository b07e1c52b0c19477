"""The process is killed, or its disk fails it, and nothing that was acknowledged is lost."""

import contextlib
import http.client
import json
import random
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness.followers import Followers
from harness.processes import in_namespaces, program, wait_until
from harness.workload import RECORDS, S2_HEADERS, Workload, append, create_stream, read_bodies


def more_acknowledgements(workload, count=20):
    goal = len(workload.appended) + count
    wait_until(lambda: len(workload.appended) >= goal, "more appends to be acknowledged")


def test_a_hundred_kills_under_load_lose_nothing(launch):
    server = launch()
    with Workload(server) as workload, Followers(server) as followers:
        for _ in range(100):
            more_acknowledgements(workload, 5)
            time.sleep(random.uniform(0, 0.03))
            server.kill()
            server.start()
    assert workload.refusals == []
    workload.check(server)
    followers.check(server)


def test_a_full_disk_refuses_writes_and_the_server_recovers_when_space_returns(launch, tmp_path):
    mount = f"mount -t tmpfs -o size=96m disk {tmp_path}"
    unshare = [*in_namespaces(["--mount"], probe=mount), "sh", "-c"]
    fill = f"{mount} && fallocate -l 92m {tmp_path}/filler"
    server = launch(database=tmp_path / "tailrace.db", prefix=[*unshare, f'{fill} && exec "$@"', "sh"])

    with Workload(server, padding_bytes=8000) as workload:
        wait_until(lambda: len(workload.refusals) > 200, "the disk to fill")
    assert {status for status, _ in workload.refusals} == {500}
    assert any("disk is full" in json.dumps(answer) for _, answer in workload.refusals)
    workload.check(server)

    Path(f"/proc/{server.process.pid}/root{tmp_path}/filler").unlink()
    workload.refusals.clear()
    with workload:
        more_acknowledgements(workload, 100)
    assert workload.refusals == []
    workload.check(server)


@pytest.mark.parametrize("fault", ["fdatasync:error=EIO:when=20+17", "pwrite64:error=EIO:when=150+131"])
def test_failed_syncs_and_writes_are_reported_and_lose_nothing(launch, fault):
    call = fault.partition(":")[0]
    server = launch(
        prefix=[program("strace"), "-f", "-o", "/dev/null", f"-etrace={call}", f"-einject={fault}"]
    )
    with Workload(server) as workload:
        wait_until(lambda: len(workload.refusals) >= 20, "the fault to strike")
        more_acknowledgements(workload)
    assert {status for status, _ in workload.refusals} == {500}
    workload.check(server)

    server.kill()
    server.prefix = ()
    wait_until(lambda: not server.is_database_locked(), "the traced process to end")
    workload.check(server.start())


def test_what_a_killed_server_left_in_the_log_is_synced_before_the_next_one_answers(launch, tmp_path):
    server, trace = launch(database=tmp_path / "left.db"), tmp_path / "trace"
    create_stream(server)
    append(server, "left-behind").raise_for_status()
    server.kill()
    server.prefix = [program("strace"), "-f", "-y", "-o", trace, "-etrace=fdatasync,write,writev,sendto"]
    assert read_bodies(server.start()) == ["left-behind"]
    server.stop()
    before_any_answer = trace.read_text().partition("HTTP/1.1")[0]
    assert re.search(r"fdatasync\(\d+<[^>]*/left\.db>", before_any_answer)


def append_together(server, bodies):
    """Sends each append but for its last byte, and then all the last bytes, so that they arrive together."""
    with contextlib.ExitStack() as stack:
        connections = []
        for body in bodies:
            content = json.dumps({"records": [{"body": body}]}).encode()
            connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=60)
            connections.append(stack.enter_context(contextlib.closing(connection)))
            headers = {"content-type": "application/json", "content-length": len(content)}
            connection.request("POST", RECORDS, content[:-1], S2_HEADERS | headers)
        for connection in connections:
            connection.send(b"}")
        assert [connection.getresponse().status for connection in connections] == [200] * len(bodies)


def test_no_client_hears_of_a_record_before_it_is_synced(launch, tmp_path):
    # Slow syncs leave a wide gap for an early answer to fall into.
    trace = tmp_path / "trace"
    options = ["-f", "-y", "-s", "20000", "-o", trace, "-etrace=pwrite64,fdatasync,write,writev,sendto"]
    server = launch(prefix=[program("strace"), *options, "-einject=fdatasync:delay_enter=30000"])
    create_stream(server)
    done = threading.Event()

    def poll():
        while not done.is_set():
            server.http.get(RECORDS, params={"seq_num": 0}, headers=S2_HEADERS)

    def follow():
        headers = S2_HEADERS | {"accept": "text/event-stream"}
        return server.http.get(RECORDS, params={"seq_num": 0, "count": 24, "wait": 30}, headers=headers).text

    def long_poll():
        seen = 0
        while seen < 24:
            answer = server.http.get(RECORDS, params={"seq_num": seen, "wait": 30}, headers=S2_HEADERS)
            seen += len(answer.json()["records"])

    def count_commits():
        return int(re.search(r"\ntailrace_commits_total (\d+)", server.http.get("/metrics").text)[1])

    commits_before = count_commits()
    with ThreadPoolExecutor(3) as pool, contextlib.ExitStack() as stack:
        stack.callback(done.set)
        poller, long_poller, follower = pool.submit(poll), pool.submit(long_poll), pool.submit(follow)
        for first in range(0, 24, 8):
            append_together(server, [f"mark-{n:02}" for n in range(first, first + 8)])
    poller.result()
    long_poller.result()
    marks = read_bodies(server)
    assert re.findall(r"mark-\d\d", follower.result()) == marks
    assert count_commits() - commits_before < 24, "no appends shared a commit"
    server.stop()

    written, syncing, synced, acknowledged = set(), set(), set(), set()
    for line in trace.read_text().splitlines():
        if "pwrite64(" in line and "-wal>" in line:
            written |= set(re.findall(r"mark-\d\d", line))
        if "fdatasync(" in line and "-wal>" in line:
            syncing = set(written)
        if "fdatasync" in line and " = 0" in line:
            synced |= syncing
        if "<socket:" in line or "<TCP:" in line:
            acks = {marks[int(n)] for n in re.findall(r'start\\":\{\\"seq_num\\":(\d+)', line)}
            assert acks | set(re.findall(r"mark-\d\d", line)) <= synced, line
            acknowledged |= acks
    assert acknowledged == set(marks)
