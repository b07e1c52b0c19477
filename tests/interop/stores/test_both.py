"""On MongoDB and on Cassandra: kills of our node and of the database, passwords, and moving data."""

import random
import time

import pytest
from harness.archives import archive, fill
from harness.databases.daemon import PASSWORD
from harness.databases.load import gets_on, under_load, with_short_lease
from harness.followers import Followers
from harness.processes import run_tailrace, wait_until
from harness.workload import S2_HEADERS, Workload, create_stream, read_bodies

pytestmark = pytest.mark.timeout(900)


def succeeds(*arguments):
    done = run_tailrace(*arguments)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_kills_of_the_node_lose_nothing(node, database):
    url = with_short_lease(database.new_database())
    server = node(url)
    with under_load(server, padding_bytes=2000) as load, Followers(server) as followers:
        for _ in range(8):
            time.sleep(random.uniform(0, 0.3))
            server.kill()
            server.start()
            gets_on(load, "after a kill")
        assert "found nothing wrong" in succeeds("verify", "--db", url)
    followers.check(server)


def test_kills_of_the_database_lose_nothing(node, database):
    url = database.new_database()
    server = node(url)
    with under_load(server) as load:
        for _ in range(2):
            database.crash()
            wait_until(lambda: server.http.get("/health").status_code == 503, "the node to notice")
            database.start()
            gets_on(load, "after a kill")
    # A new node has only the database to go by.
    assert server.stop() == 0
    load.check(server.start())
    assert "found nothing wrong" in succeeds("verify", "--db", url)


@pytest.mark.parametrize("command", ["serve --listen 127.0.0.1:0 --log-level debug --db", "verify --db"])
def test_a_wrong_password_is_refused_and_not_shown(database, command):
    done = run_tailrace(*command.split(), database.new_database().replace(PASSWORD, "hunter2"))
    assert done.returncode == 1 and "hunter2" not in done.stdout + done.stderr
    assert "Authentication failed" in done.stderr or "password are incorrect" in done.stderr


def test_data_moves_through_every_store_and_back(launch, node, mongodb, cassandra, postgres, tmp_path):
    first = launch()
    with Workload(first, padding_bytes=3000) as load:
        gets_on(load, "before the moves")
    first.stop()
    source, targets = first.database, [mongodb, cassandra, postgres, cassandra, mongodb]
    for target in [database.new_database() for database in targets] + [tmp_path / "last.db"]:
        assert "Copied and verified" in succeeds("copy", source, target)
        assert "not empty" in run_tailrace("copy", source, target).stderr
        server = node(target)
        load.check(server)
        assert server.stop() == 0
        source = target


def test_records_move_to_an_archive_read_back_and_are_deleted(launch, database, tmp_path):
    server = launch(database=database.new_database(), archive=tmp_path.as_uri(), test_clock=True)
    create_stream(server)
    bodies = fill(server, 10)
    archive(server, 4_900_000)
    server.stop()
    assert read_bodies(server.start()) == bodies
    assert "found nothing wrong" in succeeds(
        "verify", "--db", server.database, "--archive", tmp_path.as_uri()
    )
    server.http.delete("/v1/streams/events", headers=S2_HEADERS).raise_for_status()
    server.advance_clock(3 * 86_400_000)
    server.sweep()
    wait_until(lambda: not any(path.is_file() for path in tmp_path.glob("logs/**/*")), "the objects to go")


def test_reading_sets_nothing_up_and_the_commands_for_sqlite_say_what_to_use(database, tmp_path):
    url = database.new_database()
    for arguments, words in [
        (["verify", "--db", url], "not a Tailrace database"),
        (["copy", url, tmp_path / "copy.db"], "not a Tailrace database"),
        (["backup", "--db", url, tmp_path / "backup.db"], "is for SQLite; back"),
        (["compact", "--db", url], "is for SQLite"),
    ]:
        done = run_tailrace(*arguments)
        assert done.returncode == 1 and words in done.stderr and PASSWORD not in done.stderr
    assert list(tmp_path.iterdir()) == []
