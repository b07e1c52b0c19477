"""What reads and appends cost the disk under Spin, on SQLite."""

import re
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness.processes import program, wait_until
from harness.workload import BASIN, RECORDS, S2_HEADERS, append, create_stream, read_bodies

FILES = {"sqlite_db.db": "database", "sqlite_db.db-wal": "log", "sqlite_db.db-shm": "index"}


class Traced:
    """A server under strace, with a stream of one record."""

    def __init__(self, launch, trace, **settings):
        calls = "-etrace=fsync,fdatasync,pwrite64,writev"
        prefix = [program("strace"), "-f", "--seccomp-bpf", "-y", "-o", trace, calls]
        self.server, self.trace, self.seen = launch("spin", prefix=prefix, **settings), trace, 0
        # A new database's format takes a few slices of the sweep, which would otherwise fall to later calls.
        self.server.sweep()
        create_stream(self.server)
        append(self.server, "first").raise_for_status()

    def is_closed(self):
        return not Path(self.server.database + "-wal").exists()

    def events(self):
        """What has happened since the last call, in order: "write log", "answer" and so on."""
        lines = self.trace.read_text().splitlines()[self.seen :]
        self.seen += len(lines)
        events = []
        for line in lines:
            if found := re.search(r"(sync|write)(?:64)?\(\d+<[^>]*/([^>]*)>", line):
                events.append(f"{found[1]} {FILES.get(found[2], 'folder')}")
            elif '"HTTP/1.1 ' in line:
                events.append("answer")
        # The log's index is shared memory, for which SQLite makes a file.
        return [event for event in events if event != "write index"]


@pytest.fixture
def traced(launch, tmp_path):
    return Traced(launch, tmp_path / "trace")


def read_tail(server):
    return server.http.get(RECORDS, params={"tail_offset": 1}, headers=S2_HEADERS).status_code


def test_reads_write_nothing_and_sync_nothing(traced):
    server = traced.server
    wait_until(traced.is_closed, "the last writer to leave")
    traced.events()
    for path in ["/health", "/v1/streams", RECORDS + "/tail", RECORDS + "?seq_num=0&wait=30"]:
        server.http.get(path, headers=S2_HEADERS).raise_for_status()
    server.aws("dynamodb").list_tables()
    with ThreadPoolExecutor(64) as pool:
        assert set(pool.map(read_tail, [server] * 640)) == {200}
    wait_until(traced.is_closed, "the last reader to leave")
    assert set(traced.events()) == {"answer"}


def test_a_reader_that_outlasts_the_writers_finds_no_checkpoint_to_make(launch, tmp_path):
    traced = Traced(launch, tmp_path / "trace", max_parked=0)
    wait_until(traced.is_closed, "the last writer to leave")
    traced.events()
    append(traced.server, "second").raise_for_status()
    # This outlasts the writer's stay, and so has the last connection.
    traced.server.http.get(RECORDS, params={"seq_num": 2, "wait": 9}, headers=S2_HEADERS).raise_for_status()
    wait_until(traced.is_closed, "the reader to leave")
    events = traced.events()
    assert "sync database" in events and events[-1] == "answer"


def test_an_append_syncs_the_log_once_before_its_answer(traced):
    appends = 200
    traced.events()
    for n in range(appends):
        append(traced.server, f"record-{n}").raise_for_status()
    wait_until(traced.is_closed, "the last writer to leave")
    events = traced.events()
    each = [Counter(part.split(",")) for part in ",".join(events).split("answer")[:-1]]
    assert len(each) >= appends and all(counts["sync log"] for counts in each[-appends:])
    # SQLite syncs the folder with each connection's first sync. Checkpoints are the rest.
    usual = {"sync log": 1, "sync folder": 1, "sync database": 0}
    assert sum(all(counts[event] == usual[event] for event in usual) for counts in each) >= 0.85 * appends
    assert len(read_bodies(traced.server)) == 1 + appends


def test_stored_bytes_are_exact_after_a_crash(launch):
    server = launch("spin")
    create_stream(server)
    with ThreadPoolExecutor(16) as pool:
        attempts = [pool.submit(append, server, "x" * 100) for _ in range(400)]
        attempts[100].result().raise_for_status()
        server.kill()
    records = len(read_bodies(server.start()))
    span = {"set": "storage", "start": int(time.time()) - 3600, "end": int(time.time()) + 120}
    [metric] = server.http.get(f"/v1/metrics/{BASIN}", params=span).raise_for_status().json()["values"]
    assert metric["gauge"]["values"][-1][1] == records * 108
