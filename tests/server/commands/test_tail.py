"""`tailrace tail`."""

import contextlib
import json
import time
from datetime import datetime, timezone

import pytest
from harness.commands import Commands, from_lines
from harness.s2 import Basin
from harness.tables import create_table

pytestmark = pytest.mark.once_per_host

KEYS = "abcdefgh"


class Orders:
    def __init__(self, server):
        self.server, self.tables, self.commands = server, server.aws("dynamodb"), Commands.of(server)
        create_table(self.tables, "orders", {"id": "S"})

    def put(self, version, keys=KEYS):
        items = [{"PutRequest": {"Item": {"id": {"S": key}, "v": {"N": str(version)}}}} for key in keys]
        self.tables.batch_write_item(RequestItems={"orders": items})

    def admin(self, route, **body):
        self.server.http.post(f"/_tailrace/{route}", json=body).raise_for_status()

    def cut(self, action):
        self.admin("shards", table="orders", action=action)

    def disable(self):
        self.tables.update_table(TableName="orders", StreamSpecification={"StreamEnabled": False})

    @contextlib.contextmanager
    def tail(self, *args):
        with self.commands.start("tail", "orders", *args) as process:
            try:
                assert process.stderr.readline().startswith(b"Following arn:aws:dynamodb:")
                yield process
            finally:
                process.kill()

    def rest(self, tail):
        """Ends the stream, and so the command."""
        self.disable()
        records = from_lines(tail.stdout.read().decode())
        assert tail.wait() == 0, tail.stderr.read()
        return records


def versions(records):
    by_key = {}
    for image in (record["dynamodb"]["NewImage"] for record in records):
        by_key.setdefault(image["id"]["S"], []).append(int(image["v"]["N"]))
    return by_key


def take(tail, count):
    return [json.loads(tail.stdout.readline()) for _ in range(count)]


@pytest.fixture
def orders(start_server):
    return Orders(start_server(test_mode=True, stream_shards=2, root_token="a-root-token"))


def test_each_change_comes_once_and_in_order_through_rolls_and_splits(orders):
    for version, action in enumerate(["roll", "split", "roll"]):
        orders.put(version)
        orders.cut(action)
    # More shards than one DescribeStream lists.
    for _ in range(25):
        orders.cut("roll")
    orders.put(3)
    # An empty page is not a shard's end, so its children must go on waiting.
    orders.admin("faults", operation="GetRecords", fault="empty_page", times=3)
    grant = {"id": "reader", "tables": {"exact": "orders"}, "access": "read"}
    key = orders.server.http.post("/_tailrace/keys", json=grant).raise_for_status().json()
    orders.commands = orders.commands.but(
        AWS_ACCESS_KEY_ID=key["access_key_id"], AWS_SECRET_ACCESS_KEY=key["secret_access_key"]
    )
    with orders.tail("--since", "15m") as tail:
        records = take(tail, 4 * len(KEYS))
        for version, action in [(4, "split"), (5, "roll")]:
            orders.cut(action)
            orders.put(version)
        records += take(tail, 2 * len(KEYS)) + orders.rest(tail)
    assert versions(records) == dict.fromkeys(KEYS, list(range(6)))


def test_it_starts_now_or_at_the_time_given(orders):
    orders.put(0)
    orders.cut("split")
    orders.put(1)
    time.sleep(0.01)
    between = datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    orders.put(2)
    with orders.tail() as tail:
        orders.put(3)
        orders.cut("roll")
        orders.put(4)
        assert versions(orders.rest(tail)) == dict.fromkeys(KEYS, [3, 4])
    for since, first in [(between, 2), ("1h 30m ago", 0), ("100years", 0)]:
        out, _ = orders.commands.run("tail", "orders", "--since", since)
        assert versions(from_lines(out)) == dict.fromkeys(KEYS, list(range(first, 5))), since


def test_it_outlasts_faults_and_a_restart(orders):
    with orders.tail() as tail:
        records = []
        for version, fault in enumerate(["expired_iterator", "throttle", "internal_error", "trimmed"]):
            orders.admin("faults", operation="GetRecords", fault=fault, times=2)
            orders.put(version)
            records += take(tail, len(KEYS))
        orders.server.kill()
        orders.server.start()
        orders.put(4)
        assert versions(records + orders.rest(tail)) == dict.fromkeys(KEYS, list(range(5)))
        assert b"may have expired unread" in tail.stderr.read()


def test_an_s2_stream_is_followed_by_its_table_name(server, name):
    Basin(server, name, create_stream_on_append=True).append("a/b", "hello").raise_for_status()
    with Commands.of(server).start("tail", f"s2.{name}.a.b", "--since", "1h") as tail:
        try:
            assert take(tail, 1)[0]["dynamodb"]["NewImage"]["body"] == {"S": "hello"}
        finally:
            tail.kill()


def test_what_cannot_be_followed_is_named(server, name):
    commands, tables = Commands.of(server), server.aws("dynamodb")
    assert "ResourceNotFoundException" in commands.refusal("tail", name)
    tables.create_table(
        TableName=name,
        KeySchema=[{"AttributeName": "id", "KeyType": "HASH"}],
        AttributeDefinitions=[{"AttributeName": "id", "AttributeType": "S"}],
        BillingMode="PAY_PER_REQUEST",
    )
    assert "it has no stream" in commands.refusal("tail", name)
    for since in ["15", "yesterday", "2026-01-01T10:00:00+02:00"]:
        assert "such as 90s, 15m or 2h" in commands.run("tail", name, "--since", since, status=2)[1]
    assert "in the future" in commands.run("tail", name, "--since", "2999-01-01T00:00:00Z", status=2)[1]
