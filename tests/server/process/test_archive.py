"""An archive in a folder: the start-up checks, kills, and the commands that must know of it."""

import random
import shutil
import time

import pytest
from harness.archives import archive, fill
from harness.processes import run_tailrace, wait_until
from harness.workload import S2_HEADERS, create_stream, read_bodies


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "the archive").mkdir()
    return tmp_path / "the archive"


def objects(folder):
    return sorted(path for path in folder.glob("logs/**/*") if path.is_file())


def delete_stream(server):
    server.http.delete("/v1/streams/events", headers=S2_HEADERS).raise_for_status()
    server.advance_clock(3 * 86_400_000)
    server.sweep()


@pytest.mark.parametrize("store", ["tailrace", "tailrace-postgres"])
def test_records_move_out_read_back_after_a_restart_and_are_deleted(launch, folder, store):
    server = launch(store, archive=folder.as_uri(), test_clock=True)
    create_stream(server)
    bodies = fill(server, 10)
    archive(server, 4_900_000)
    server.stop()
    assert read_bodies(server.start()) == bodies
    assert run_tailrace("verify", "--db", server.database, "--archive", folder.as_uri()).returncode == 0
    delete_stream(server)
    wait_until(lambda: objects(folder) == [], "the objects to go")


def test_a_start_without_the_right_archive_is_refused_by_name(launch, folder, tmp_path):
    server = launch(archive=folder.as_uri(), test_clock=True)
    create_stream(server)
    fill(server, 1)
    archive(server, 1)
    server.stop()
    for flags, cause in [
        ([], "give its address with `--archive`"),
        (["--archive", tmp_path.as_uri()], "not in the one that `--archive` names"),
    ]:
        done = run_tailrace("serve", "--listen", "127.0.0.1:0", "--db", server.database, *flags)
        assert done.returncode == 1 and cause in done.stderr, done.stderr


@pytest.mark.parametrize(
    "flags, cause",
    [
        (["--archive", "/var/archive"], "it must be s3://"),
        (["--archive", ""], "it must be s3://"),
        (["--archive", "file://relative/folder"], "it must be s3://"),
        (["--archive", "s3://key:hunter2@bucket/prefix"], "AWS_SECRET_ACCESS_KEY"),
        (["--archive", "file:///no/such/folder"], "does not exist"),
        (["--archive", "FOLDER", "--archive-deletes", "some"], "`own`, `all` or `none`"),
        (["--archive", "FOLDER", "--db", ":memory:"], "cannot have an archive"),
        (["--archive-after-secs", "5"], "--archive <URL>"),
    ],
)
def test_a_mistake_in_the_flags_stops_the_start_and_leaves_no_file(folder, flags, cause):
    flags = [folder.as_uri() if flag == "FOLDER" else flag for flag in flags]
    done = run_tailrace("serve", "--listen", "127.0.0.1:0", *flags, cwd=folder)
    assert done.returncode != 0 and cause in done.stderr and "hunter2" not in done.stderr, done.stderr
    assert list(folder.iterdir()) == []


def test_spin_refuses_an_archive_by_name(launch):
    refusal = launch("spin", archive="s3://bucket/prefix").http.get("/health")
    assert refusal.is_server_error and "only `tailrace serve` has an archive" in refusal.text


@pytest.mark.parametrize("way", ["backup", "copy", "cp", "copy to postgres"])
def test_a_copy_reads_the_objects_of_the_original_and_deletes_none(launch, postgres, folder, tmp_path, way):
    options = {"archive": folder.as_uri(), "test_clock": True}
    live = launch(**options)
    create_stream(live)
    bodies = fill(live, 1)
    archive(live, 490_000)
    live.stop()
    target = postgres.new_database() if "postgres" in way else tmp_path / "copy.db"
    if way == "cp":
        shutil.copy2(live.database, target)
    else:
        done = run_tailrace(*(["backup", "--db"] if way == "backup" else ["copy"]), live.database, target)
        assert done.returncode == 0 and "are in an archive" in done.stdout, done.stderr

    restored = launch(database=target, **options)
    assert read_bodies(restored) == bodies
    delete_stream(restored)
    assert read_bodies(live.start()) == bodies
    restored.stop()
    launch(database=target, archive_deletes="all", **options)
    wait_until(lambda: objects(folder) == [], "the objects to go")


def test_verify_needs_the_archive_and_names_what_is_wrong_in_it(launch, folder):
    server = launch(archive=folder.as_uri(), test_clock=True)
    create_stream(server)
    fill(server, 1)
    archive(server, 490_000)
    done = run_tailrace("verify", "--db", server.database)
    assert done.returncode == 1 and "give --archive" in done.stderr
    [path] = objects(folder)
    path.write_bytes(path.read_bytes()[:200_000])
    done = run_tailrace("verify", "--db", server.database, "--archive", folder.as_uri())
    assert done.returncode == 1 and "to 49 are damaged or missing in the archive" in done.stdout


def test_kills_while_segments_move_lose_nothing_and_leave_no_orphan(launch, folder):
    server, bodies = launch(archive=folder.as_uri(), test_clock=True, archive_after_secs=0), []
    create_stream(server)
    for _ in range(20):
        bodies += fill(server, 1)
        server.advance_clock(120_000)
        server.http.post("/_tailrace/sweep?only=database").raise_for_status()
        # The next start finds the work due, and begins with it.
        server.kill()
        server.start()
        time.sleep(random.uniform(0, 0.04))
        server.kill()
        server.start()
    for _ in range(2):
        server.advance_clock(86_400_000)
        server.sweep()
    assert read_bodies(server) == bodies
    size = sum(map(len, bodies))
    wait_until(
        lambda: size < sum(path.stat().st_size for path in objects(folder)) < size * 1.02,
        "each record to be there once",
    )
