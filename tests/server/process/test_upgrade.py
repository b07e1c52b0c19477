"""Real processes upgrade the frozen database of format 1, and are killed as they do.

Only what never expires can be read at today's date. `tests/store/frozen.rs` replays the rest on a set clock.
"""

import contextlib
import itertools
import json
import shutil
import threading
import time

import httpx
import pytest
from harness.entries import Entries
from harness.processes import ROOT, program, run_tailrace, wait_until
from harness.server import Server

FROZEN = ROOT / "tests/component/formats"
ROOT_TOKEN = "frozen-root-token"


@pytest.fixture
def older(request, tmp_path):
    """Gives a function that makes a database of format 1 for a platform, and returns its `Entries`."""
    folders = (tmp_path / str(n) for n in itertools.count())

    def make(platform="tailrace"):
        (folder := next(folders)).mkdir()
        file = Entries(shutil.copyfile(FROZEN / "1.db", folder / "sqlite_db.db"))
        if not platform.endswith("postgres"):
            return file
        postgres = request.getfixturevalue("postgres")
        entries = Entries(postgres.new_database(), postgres)
        entries.rows((ROOT / "tests/store/schemas/postgres-1.sql").read_text())
        entries.put(file.all())
        return entries

    return make


@contextlib.contextmanager
def serving(platform, entries, folder, **options):
    """Spin takes its file from the server's folder."""
    server = Server(platform.partition("-")[0], folder, entries.database, root_token=ROOT_TOKEN, **options)
    with server.http:
        try:
            yield server
        finally:
            server.kill()


def assert_whole(server):
    """Repeats the frozen reads of the streams that are kept for ever, plain and encrypted."""
    lines = [json.loads(line) for line in (FROZEN / "1.jsonl").read_text().splitlines()]
    reads = [line for line in lines if line[0]["path"] == "/v1/streams/events/records?seq_num=0"]
    assert len(reads) == 6
    for call, frozen in reads:
        stored = [record for record in frozen["body"]["records"] if record["body"] != "more"]
        assert server.http.get(call["path"], headers=call["headers"]).json()["records"] == stored
    # The last but one call is made with a token that the release issued.
    assert server.http.get(lines[-2][0]["path"], headers=lines[-2][0]["headers"]).status_code == 200


def assert_verifies(entries):
    done = run_tailrace("verify", "--db", entries.database)
    assert done.returncode == 0, done.stdout + done.stderr


def test_format_1_opens_whole_through_kills(platform, older, tmp_path):
    entries = older(platform)

    def sweep():
        with contextlib.suppress(httpx.HTTPError):
            server.sweep()

    with serving(platform, entries, tmp_path / "0") as server:
        for delay_secs in [0, 0.005, 0.02, 0.08]:
            server.start()
            sweeper = threading.Thread(target=sweep)
            sweeper.start()
            time.sleep(delay_secs)
            server.kill()
            sweeper.join()
        assert_whole(server.start())
        server.sweep()
        assert_whole(server)
    assert entries.version() == 2
    assert_verifies(entries)


def test_a_kill_at_each_sync_of_the_start_leaves_one_schema_or_the_other(older, tmp_path):
    versions = []
    while versions.count(2) < 2:
        entries, nth = older(), len(versions) + 1
        kill = [program("strace"), "-o", "/dev/null", f"-einject=fdatasync:signal=KILL:when={nth}"]
        with serving("tailrace", entries, tmp_path, prefix=kill) as server:
            try:
                server.start()
                break
            except AssertionError:
                server.prefix = ()
            versions.append(entries.version())
            wait_until(lambda: not server.is_database_locked(), "the killed process to end")
            assert_whole(server.start())
    assert versions == sorted(versions) and {*versions} == {1, 2}


@pytest.mark.parametrize("store", ["tailrace", "tailrace-postgres"])
def test_verify_and_copy_leave_an_older_database_as_it_is(store, older, tmp_path):
    entries, target = older(store), Entries(tmp_path / "target.db")
    before = entries.all()
    assert_verifies(entries)
    done = run_tailrace("copy", entries.database, target.database)
    assert (done.returncode, done.stderr) == (0, "")
    assert "not empty" in run_tailrace("copy", target.database, entries.database).stderr
    assert (entries.version(), entries.all()) == (1, before)
    with serving("tailrace", target, tmp_path) as server:
        assert_whole(server.start())


def test_a_backup_of_an_older_database_is_one_that_its_release_can_open(older, tmp_path):
    entries, backup = older(), Entries(tmp_path / "backup.db")
    assert run_tailrace("backup", "--db", entries.database, backup.database).returncode == 0
    assert (entries.version(), backup.version(), backup.all()) == (1, 1, entries.all())
