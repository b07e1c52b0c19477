"""Moving data: `tailrace copy` between stores, and a SQLite file between hosts."""

import pytest
from harness.entries import sqlite as sql
from harness.processes import run_on_a_terminal, run_tailrace

BASIN = {"s2-basin": "moving-basin"}
RECORDS = "/v1/streams/events/records"
ITEM = {"id": {"S": "one"}, "total": {"N": "7"}}


def append(server, *bodies):
    answer = server.http.post(RECORDS, headers=BASIN, json={"records": [{"body": body} for body in bodies]})
    return answer.raise_for_status().json()["start"]["seq_num"]


def fill(server):
    """Gives it a stream and a table, and returns a stream iterator that it has issued."""
    server.http.post("/v1/basins", json={"basin": BASIN["s2-basin"]}).raise_for_status()
    server.http.post("/v1/streams", headers=BASIN, json={"stream": "events"}).raise_for_status()
    append(server, "first", "x" * 100_000)
    tables, streams = server.aws("dynamodb"), server.aws("dynamodbstreams")
    arn = tables.create_table(
        TableName="orders",
        KeySchema=[{"AttributeName": "id", "KeyType": "HASH"}],
        AttributeDefinitions=[{"AttributeName": "id", "AttributeType": "S"}],
        BillingMode="PAY_PER_REQUEST",
        StreamSpecification={"StreamEnabled": True, "StreamViewType": "NEW_IMAGE"},
    )["TableDescription"]["LatestStreamArn"]
    tables.put_item(TableName="orders", Item=ITEM)
    shard = streams.describe_stream(StreamArn=arn)["StreamDescription"]["Shards"][0]["ShardId"]
    iterator = streams.get_shard_iterator(StreamArn=arn, ShardId=shard, ShardIteratorType="TRIM_HORIZON")
    return iterator["ShardIterator"]


def assert_carries_on(server, iterator, moves):
    """Checks what `fill` wrote, and what this appended after each earlier move."""
    assert append(server, "moved") == 2 + moves
    records = server.http.get(RECORDS, headers=BASIN, params={"seq_num": 0}).json()["records"]
    assert [record["body"] for record in records] == ["first", "x" * 100_000] + ["moved"] * (moves + 1)
    assert server.aws("dynamodb").get_item(TableName="orders", Key={"id": ITEM["id"]})["Item"] == ITEM
    changes = server.aws("dynamodbstreams").get_records(ShardIterator=iterator)["Records"]
    assert [change["dynamodb"]["NewImage"] for change in changes] == [ITEM]


def copy(source, target):
    done = run_tailrace("copy", source, target)
    assert done.returncode == 0, done.stderr
    return done.stdout


def refusal(source, target):
    done = run_tailrace("copy", source, target)
    assert (done.returncode, done.stdout) == (1, "")
    return done.stderr


@pytest.fixture
def source(launch):
    """A SQLite file with more entries, and more bytes, than one commit of a copy carries."""
    server = launch()
    server.stop()
    numbers = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 12000)"
    sizes = "CASE WHEN i % 4000 = 0 THEN 5000000 ELSE 1 + i % 7 END"
    insert = "INSERT INTO tailrace_entries"
    sql(server.database, f"{numbers} {insert} SELECT randomblob(12), randomblob({sizes}) FROM n")
    sql(server.database, f"{insert} VALUES (x'00', x''), (?, x'01')", b"\xff" * 2400)
    return server.database


def test_a_server_carries_on_from_a_copy_in_either_store(launch, postgres, tmp_path):
    server = launch()
    iterator = fill(server)
    targets = [tmp_path / "a.db", postgres.new_database(), postgres.new_database(), tmp_path / "b.db"]
    for moves, target in enumerate(targets):
        server.stop()
        copy(server.database, target)
        server = launch(database=target)
        assert_carries_on(server, iterator, moves)


def test_every_entry_survives_a_round_trip(source, postgres, tmp_path):
    url, back = postgres.new_database(), tmp_path / "back.db"
    entries = sql(source, "SELECT * FROM tailrace_entries ORDER BY key")
    assert f"Copied and verified {len(entries)} entries" in copy(source, url)
    copy(url, back)
    assert sql(back, "SELECT * FROM tailrace_entries ORDER BY key") == entries


def test_a_target_that_loses_data_fails_verification(source, launch):
    target = launch()
    target.stop()
    sql(target.database, "DELETE FROM tailrace_entries")
    lose = "WHEN new.key = x'00' BEGIN SELECT RAISE(IGNORE); END"
    sql(target.database, f"CREATE TRIGGER lose BEFORE INSERT ON tailrace_entries {lose}")
    assert "the target is incomplete" in refusal(source, target.database)


def test_a_target_that_is_not_empty_is_left_untouched(source, tmp_path):
    used, foreign = tmp_path / "used.db", tmp_path / "foreign.db"
    copy(source, used)
    sql(foreign, "CREATE TABLE invoices (total)")
    for target, words in [(used, "not empty"), (foreign, "not a Tailrace database")]:
        before = target.read_bytes()
        assert words in refusal(source, target)
        assert target.read_bytes() == before


def test_a_source_that_is_missing_or_being_served_is_refused(launch, tmp_path):
    assert "no such file" in refusal(tmp_path / "missing.db", tmp_path / "target.db")
    assert "another Tailrace process" in refusal(launch().database, tmp_path / "target.db")
    assert list(tmp_path.iterdir()) == []


def test_an_empty_postgres_database_is_no_source(postgres, tmp_path):
    assert "not a Tailrace database" in refusal(postgres.new_database(), tmp_path / "target.db")


def test_a_terminal_shows_progress(source, tmp_path):
    shown = run_on_a_terminal("copy", source, tmp_path / "target.db")
    assert b"Copying" in shown and b"Verifying" in shown


def test_a_sqlite_file_moves_between_the_two_hosts(launch):
    spin = launch("spin")
    iterator = fill(spin)
    spin.stop()
    ours = launch(database=spin.database)
    assert_carries_on(ours, iterator, moves=0)
    ours.kill()
    spin.log.unlink()
    assert_carries_on(spin.start(), iterator, moves=1)
