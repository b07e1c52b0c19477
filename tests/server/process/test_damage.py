"""Stored data is damaged: what a server then answers, and what `verify`, `backup` and `copy` say."""

import time
from pathlib import Path

import pytest
from harness.entries import Entries, sqlite
from harness.processes import run_on_a_terminal, run_tailrace, wait_until
from harness.s2 import Basin, stream_path
from harness.tables import create_table
from harness.workload import Workload

STORES = ["tailrace", "tailrace-postgres"]


@pytest.fixture
def entries_of(request):
    def entries(server):
        is_postgres = server.database.startswith("postgres")
        return Entries(server.database, request.getfixturevalue("postgres") if is_postgres else None)

    return entries


def write_chunks(server):
    """Gives the streams `hurt` and `whole` three records, each a chunk of its own."""
    basin = Basin(server, "damaged-basin", create_stream_on_append=True)
    for stream in ["hurt", "whole"]:
        for n in range(3):
            basin.append(stream, f"{stream}-{n}".ljust(4000, ".")).raise_for_status()
    return basin


def damage_a_chunk(server, entries):
    """Flips a bit in the second record of `hurt`."""
    basin = write_chunks(server)
    entries.flip_a_bit(b"c", b"hurt-1")
    return basin


def test_a_flipped_bit_is_never_served_and_all_else_goes_on(start_server, entries_of):
    server = start_server()
    basin = damage_a_chunk(server, entries_of(server))
    assert basin.read("hurt", seq_num=1).status_code == 500
    wait_until(lambda: "hurt" in server.log.read_text(), "the log to name the stream")
    assert basin.read("hurt", seq_num=2).json()["records"][0]["body"].startswith("hurt-2")
    assert len(basin.bodies("whole")) == 3
    basin.append("hurt", "more").raise_for_status()

    basin.request("DELETE", stream_path("hurt")).raise_for_status()
    server.sweep()
    assert basin.streams() == ["whole"]
    assert run_tailrace("verify", "--db", server.database).returncode == 0


def test_a_value_whose_type_has_changed_is_left_to_its_checksum(launch):
    server = launch()
    basin = write_chunks(server)
    bodies = basin.bodies("whole")
    server.stop()
    [chunk] = [k for k, v in Entries(server.database).all().items() if k.startswith(b"c") and b"hurt-1" in v]
    sqlite(server.database, "UPDATE tailrace_entries SET value = CAST(value AS TEXT)")
    sqlite(server.database, "UPDATE tailrace_entries SET value = 7 WHERE key = ?", chunk)

    server.start()
    assert basin.bodies("whole") == bodies
    assert basin.read("hurt", seq_num=1).status_code == 500
    assert server.http.get("/metrics").status_code == 200
    done = run_tailrace("verify", "--db", server.database)
    assert done.returncode == 1 and "hurt" in done.stdout and "whole" not in done.stdout
    basin.request("DELETE", stream_path("hurt")).raise_for_status()
    server.sweep()
    assert basin.streams() == ["whole"]


def test_a_damaged_item_that_falls_due_holds_up_no_other_work(start_server, entries_of):
    server = start_server(test_clock=True)
    tables = server.aws("dynamodb")
    create_table(tables, "sessions", {"id": "S"})
    ttl = {"Enabled": True, "AttributeName": "expires"}
    tables.update_time_to_live(TableName="sessions", TimeToLiveSpecification=ttl)
    for delay_secs, id in [(100, "hurt-item"), (200, "whole-item")]:
        item = {"id": {"S": id}, "expires": {"N": str(int(time.time()) + delay_secs)}, "note": {"S": id * 2}}
        tables.put_item(TableName="sessions", Item=item)
    entries_of(server).flip_a_bit(b"Dr", b"hurt-itemhurt-item")
    basin = Basin(server, "damaged-basin", create_stream_on_append=True)
    basin.append("doomed", "record").raise_for_status()

    server.advance_clock(300_000)
    basin.request("DELETE", stream_path("doomed")).raise_for_status()
    server.sweep()
    assert basin.streams() == []
    assert "Item" not in tables.get_item(TableName="sessions", Key={"id": {"S": "whole-item"}})


@pytest.mark.parametrize("store", STORES)
def test_verify_names_the_damage_on_a_live_database(launch, store, entries_of):
    server = launch(store)
    damage_a_chunk(server, entries_of(server))
    done = run_tailrace("verify", "--db", server.database)
    assert done.returncode == 1 and "the database is damaged" in done.stderr
    assert "hurt" in done.stdout and "damaged-basin" in done.stdout and "whole" not in done.stdout


@pytest.mark.parametrize("store", STORES)
def test_verify_finds_nothing_wrong_under_load(launch, store):
    server = launch(store)
    with Workload(server) as workload:
        wait_until(lambda: len(workload.appended) > 200 and workload.put, "writes")
        for _ in range(3):
            done = run_tailrace("verify", "--db", server.database)
            assert done.returncode == 0 and "nothing wrong" in done.stdout, done.stdout + done.stderr
    assert workload.refusals == []


def test_verify_writes_nothing_and_shows_progress_on_a_terminal(launch):
    server = launch()
    Basin(server, "whole-basin").create("events")
    server.stop()
    before = Path(server.database).read_bytes()
    assert b"Checking" in run_on_a_terminal("verify", "--db", server.database)
    assert Path(server.database).read_bytes() == before


def test_verify_creates_no_database(postgres, tmp_path):
    missing = [
        (tmp_path / "missing.db", "no such file"),
        (postgres.new_database(), "not a Tailrace database"),
    ]
    for database, words in missing:
        done = run_tailrace("verify", "--db", database)
        assert done.returncode == 1 and words in done.stderr
    assert list(tmp_path.iterdir()) == []


def test_verify_has_postgres_check_its_index(launch, postgres):
    server = launch("tailrace-postgres")
    Basin(server, "whole-basin").create("events")
    server.stop()
    postgres.sql(server.database, "CREATE EXTENSION amcheck")
    assert run_tailrace("verify", "--db", server.database).returncode == 0
    # A row that the index does not hear of.
    is_ready = "UPDATE pg_index SET indisready = {} WHERE indexrelid = 'tailrace_entries_pkey'::regclass"
    for statement in [
        is_ready.format(False),
        "INSERT INTO tailrace_entries VALUES ('x', '')",
        is_ready.format(True),
    ]:
        postgres.sql(server.database, statement)
    done = run_tailrace("verify", "--db", server.database)
    assert done.returncode == 1 and "PostgreSQL finds its index damaged" in done.stdout


def test_a_backup_and_a_copy_of_damaged_data_are_made_and_say_so(launch, tmp_path):
    server, backup, copy = launch(), tmp_path / "backup.db", tmp_path / "copy.db"
    damage_a_chunk(server, Entries(server.database))
    done = run_tailrace("backup", "--db", server.database, backup)
    assert done.returncode == 1 and "the backup was made, but" in done.stderr and "hurt" in done.stderr
    done = run_tailrace("copy", backup, copy)
    assert done.returncode == 0 and "the source is damaged" in done.stderr and "hurt" in done.stderr
    assert Entries(copy).all() == Entries(backup).all()
    read = launch(database=copy).http.get(
        stream_path("whole", "/records?seq_num=0"), headers={"s2-basin": "damaged-basin"}
    )
    assert len(read.json()["records"]) == 3


def test_a_bad_page_stops_neither_other_streams_nor_a_backup(launch, tmp_path):
    server, backup = launch(), tmp_path / "backup.db"
    basin = Basin(server, "damaged-basin", create_stream_on_append=True)
    basin.append("hurt", "h" * 100_000).raise_for_status()
    basin.append("whole", "first").raise_for_status()
    server.stop()
    # The record's row holds its start, and then the number of the page on which it goes on.
    [(page_bytes,)] = sqlite(server.database, "PRAGMA page_size")
    file = Path(server.database)
    content = file.read_bytes()
    pointer = b"hhhh" + (content.index(b"h" * (page_bytes - 4)) // page_bytes + 1).to_bytes(4)
    assert pointer in content
    file.write_bytes(content.replace(pointer, b"hhhh\x7f\xff\xff\xff"))

    server.start()
    assert basin.read("hurt", seq_num=0).status_code == 500
    basin.request("DELETE", stream_path("hurt")).raise_for_status()
    wait_until(
        lambda: "the database file is damaged" in server.log.read_text(), "the sweep to meet the damage"
    )
    basin.append("doomed", "record").raise_for_status()
    basin.request("DELETE", stream_path("doomed")).raise_for_status()
    wait_until(lambda: "doomed" not in basin.streams(), "the sweep to go on")
    for _ in range(20):
        basin.append("whole", "more").raise_for_status()

    done = run_tailrace("verify", "--db", server.database)
    assert done.returncode == 1 and "SQLite finds the file damaged" in done.stdout
    assert "it is damaged" in run_tailrace("compact", "--db", server.database).stderr
    done = run_tailrace("backup", "--db", server.database, backup)
    assert done.returncode == 1 and "the backup was made, but what it holds is damaged" in done.stderr
    server.kill()
    server.database = str(backup)
    server.start()
    assert basin.bodies("whole") == ["first"] + ["more"] * 20
