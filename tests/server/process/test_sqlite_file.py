"""The SQLite file of a running server: other programs at work on it, and its size."""

import contextlib
import os
import shutil
import sqlite3

import pytest
from harness.entries import bytes_on_disk, sqlite
from harness.processes import ROOT, run_tailrace, wait_until
from harness.s2 import Basin, refusal, stream_path
from harness.workload import Workload, append, create_stream, read_bodies

UPKEEP = ["PRAGMA wal_checkpoint(TRUNCATE)", "ANALYZE", "VACUUM", "SELECT count(*) FROM tailrace_entries"]


def test_the_append_after_another_programs_upkeep_succeeds(launch):
    server = launch()
    create_stream(server)
    for statement in UPKEEP:
        sqlite(server.database, statement)
        append(server, statement).raise_for_status()
    assert read_bodies(server) == UPKEEP


def test_upkeep_under_load_fails_no_write(launch):
    server = launch()
    with Workload(server) as workload:
        for statement in UPKEEP * 3:
            goal = len(workload.appended) + 20
            sqlite(server.database, statement)
            wait_until(lambda goal=goal: len(workload.appended) >= goal, "more appends")
    assert workload.refusals == []
    workload.check(server)


def test_a_lock_that_lasts_is_retryable_and_writes_nothing(launch):
    server = launch()
    create_stream(server)
    append(server, "before").raise_for_status()
    with contextlib.closing(sqlite3.connect(server.database, timeout=60)) as other:
        other.execute("BEGIN IMMEDIATE")
        assert refusal(append(server, "refused")) == (503, "unavailable")
        assert read_bodies(server) == ["before"]
    append(server, "after").raise_for_status()
    assert read_bodies(server) == ["before", "after"]


@pytest.mark.parametrize("is_older", [False, True])
def test_a_deleted_streams_space_goes_back_while_appends_go_on(launch, tmp_path, is_older):
    database = tmp_path / "tailrace.db"
    if is_older:
        shutil.copyfile(ROOT / "tests/component/formats/1.db", database)
    server = launch(database=database)
    if is_older:
        assert "Compacted" in run_tailrace("compact", "--db", database).stdout
    basin = Basin(server, "shrinking", create_stream_on_append=True)
    for _ in range(60):
        basin.append("large", *(os.urandom(25_000).hex() for _ in range(20))).raise_for_status()
    basin.append("small", "first").raise_for_status()
    full = bytes_on_disk(database)
    assert full > 60_000_000
    basin.request("DELETE", stream_path("large")).raise_for_status()

    def has_shrunk():
        basin.append("small", "more").raise_for_status()
        return bytes_on_disk(database) < full / 4

    wait_until(has_shrunk, "the file to shrink")
    assert basin.bodies("small")[:2] == ["first", "more"]
    assert sqlite(database, "PRAGMA integrity_check") == [("ok",)]


def test_compact_takes_only_a_sqlite_file_of_ours(tmp_path):
    foreign = tmp_path / "foreign.db"
    sqlite(foreign, "CREATE TABLE invoices (total)")
    before = foreign.read_bytes()
    for database, words in [
        (foreign, "not a Tailrace database"),
        (tmp_path / "missing.db", "no such file"),
        ("postgres://127.0.0.1/none", "is for SQLite"),
    ]:
        done = run_tailrace("compact", "--db", database)
        assert done.returncode == 1 and words in done.stderr
    assert (foreign.read_bytes(), list(tmp_path.iterdir())) == (before, [foreign])
