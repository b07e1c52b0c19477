"""Tries a consumer against what takes hours or bad luck to arise: rolls, splits, expiry and faults.

`launch` starts `tailrace serve`. `advance_clock`, `reshard` and `add_fault` post to `/_tailrace/clock`,
`/_tailrace/shards` and `/_tailrace/faults`: see docs/testing-consumers.md.
"""

import json
import subprocess
import sys
from datetime import datetime, timedelta, timezone

import consumer
import pytest

MINUTE_MS = 60_000
HOUR_MS = 60 * MINUTE_MS


class Orders:
    """A table with a stream, on a server in test mode."""

    def __init__(self, server, checkpoint):
        self.server, self.checkpoint = server, checkpoint
        self.tables, self.streams = server.aws("dynamodb"), server.aws("dynamodbstreams")
        self.arn = self.tables.create_table(
            TableName="orders",
            KeySchema=[{"AttributeName": "id", "KeyType": "HASH"}],
            AttributeDefinitions=[{"AttributeName": "id", "AttributeType": "S"}],
            BillingMode="PAY_PER_REQUEST",
            StreamSpecification={"StreamEnabled": True, "StreamViewType": "NEW_IMAGE"},
        )["TableDescription"]["LatestStreamArn"]

    def put(self, order_id, version=0):
        item = {"id": {"S": order_id}, "version": {"N": str(version)}}
        self.tables.put_item(TableName="orders", Item=item)

    def consumer(self):
        return consumer.Consumer(self.streams, self.arn, self.checkpoint)

    def run(self, *flags):
        """Runs the command, and returns the ids of the orders that it printed."""
        command = [sys.executable, consumer.__file__, "orders", *flags]
        command += ["--checkpoint", self.checkpoint, "--endpoint", self.server.url]
        output = subprocess.run(command, check=True, stdout=subprocess.PIPE, timeout=120).stdout
        return [order_id(json.loads(line)) for line in output.splitlines()]


@pytest.fixture
def orders(launch, tmp_path):
    return Orders(launch(flags=["--test-mode"]), tmp_path / "checkpoint.json")


def order_id(record):
    return record["dynamodb"]["Keys"]["id"]["S"]


def drain(reader):
    records = []
    while reader.poll(records.append):
        pass
    return records


def poll(reader):
    return [order_id(record) for record in drain(reader)]


@pytest.mark.parametrize("is_restarted", [False, True])
def test_each_orders_changes_come_once_and_in_order_through_rolls_and_splits(orders, is_restarted):
    ids, records, reader = [f"order-{number}" for number in range(8)], [], orders.consumer()
    actions = ["roll", "split", "roll", "split", "roll"]
    for version, action in enumerate(actions):
        for each in ids:
            orders.put(each, version)
        orders.server.reshard("orders", action)

    while reader.poll(records.append):
        reader = orders.consumer() if is_restarted else reader
    for each in ids:
        images = [record["dynamodb"]["NewImage"] for record in records if order_id(record) == each]
        assert [int(image["version"]["N"]) for image in images] == list(range(len(actions)))


def test_a_lineage_longer_than_a_page_of_shards_is_followed_to_its_end(orders):
    for action in ["split"] * 3 + ["roll"] * 12:
        orders.server.reshard("orders", action)
    assert "LastEvaluatedShardId" in orders.streams.describe_stream(StreamArn=orders.arn)["StreamDescription"]
    ids = [f"order-{number:02}" for number in range(32)]
    for each in ids:
        orders.put(each)
    assert sorted(poll(orders.consumer())) == ids


@pytest.mark.parametrize("fault", ["throttle", "internal_error", "expired_iterator", "trimmed", "empty_page"])
def test_a_fault_costs_no_record(orders, fault):
    orders.put("first")
    orders.server.reshard("orders", "roll")
    orders.put("second")
    # Closing the stream gives `--follow` an end.
    orders.tables.update_table(TableName="orders", StreamSpecification={"StreamEnabled": False})
    orders.server.add_fault("GetRecords", fault, times=2)
    assert orders.run("--follow") == ["first", "second"]
    assert orders.server.faults() == []


def test_an_expired_iterator_costs_no_record(orders):
    reader = orders.consumer()
    orders.put("before")
    assert poll(reader) == ["before"]

    orders.put("after")
    orders.server.advance_clock(16 * MINUTE_MS)
    with pytest.raises(orders.streams.exceptions.ExpiredIteratorException):
        orders.streams.get_records(ShardIterator=next(iter(reader.iterators.values())))
    assert poll(reader) == ["after"]


@pytest.mark.parametrize("is_restarted", [False, True])
@pytest.mark.parametrize("hours", [25, 30], ids=["its records are gone", "its shard is gone"])
def test_a_consumer_that_was_away_for_a_day_warns_and_goes_on(orders, caplog, hours, is_restarted):
    reader = orders.consumer()
    orders.put("handled")
    assert poll(reader) == ["handled"]

    orders.put("lost")
    orders.server.advance_clock(hours * HOUR_MS)
    orders.put("retained")
    assert poll(orders.consumer() if is_restarted else reader) == ["retained"]
    assert "was trimmed past this consumer" in caplog.text


def test_a_record_that_expires_under_a_live_iterator_is_reported(orders, caplog):
    orders.put("handled")
    assert poll(orders.consumer()) == ["handled"]
    orders.put("lost")
    orders.server.advance_clock(24 * HOUR_MS - 5 * MINUTE_MS)
    reader = orders.consumer()
    assert caplog.text == ""

    orders.put("retained")
    orders.server.advance_clock(10 * MINUTE_MS)
    assert poll(reader) == ["retained"]
    assert "was trimmed past this consumer" in caplog.text


def test_the_command_starts_at_since_and_then_at_its_checkpoint(orders):
    def in_minutes(minutes):
        return (datetime.now(timezone.utc) + timedelta(minutes=minutes)).isoformat()

    orders.put("too early")
    orders.server.reshard("orders", "roll")
    orders.put("too early as well")
    orders.server.advance_clock(HOUR_MS)
    orders.put("first")
    assert orders.run("--since", in_minutes(30)) == ["first"]

    orders.server.reshard("orders", "split")
    orders.put("second")
    orders.server.advance_clock(HOUR_MS)
    orders.tables.delete_table(TableName="orders")
    assert orders.run("--since", in_minutes(90), "--follow") == ["second"]
