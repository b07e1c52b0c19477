"""Tries a consumer against faults that take minutes or a day to arise, by moving the server's clock.

`launch` starts `tailrace serve`. `advance_clock` posts `{"advance_ms": N}` to `/_tailrace/clock`.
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
    """A table with a stream, on a server whose clock can be moved."""

    def __init__(self, server, checkpoint):
        self.server, self.checkpoint = server, checkpoint
        self.tables, self.streams = server.aws("dynamodb"), server.aws("dynamodbstreams")
        self.arn = self.tables.create_table(
            TableName="orders",
            KeySchema=[{"AttributeName": "id", "KeyType": "HASH"}],
            AttributeDefinitions=[{"AttributeName": "id", "AttributeType": "S"}],
            BillingMode="PAY_PER_REQUEST",
            StreamSpecification={"StreamEnabled": True, "StreamViewType": "KEYS_ONLY"},
        )["TableDescription"]["LatestStreamArn"]

    def put(self, order_id):
        self.tables.put_item(TableName="orders", Item={"id": {"S": order_id}})

    def consumer(self):
        return consumer.Consumer(self.streams, self.arn, self.checkpoint)


@pytest.fixture
def orders(launch, tmp_path):
    return Orders(launch(flags=["--test-clock"]), tmp_path / "checkpoint.json")


def order_id(record):
    return record["dynamodb"]["Keys"]["id"]["S"]


def poll(reader):
    records = []
    reader.poll(records.append)
    return [order_id(record) for record in records]


def test_an_expired_iterator_costs_no_record(orders):
    reader = orders.consumer()
    orders.put("before")
    assert poll(reader) == ["before"]

    orders.put("after")
    orders.server.advance_clock(16 * MINUTE_MS)
    with pytest.raises(orders.streams.exceptions.ExpiredIteratorException):
        orders.streams.get_records(ShardIterator=next(iter(reader.iterators.values())))
    assert poll(reader) == ["after"]


def test_a_consumer_that_was_away_for_a_day_warns_and_goes_on(orders, caplog):
    orders.put("handled")
    assert poll(orders.consumer()) == ["handled"]

    orders.put("lost")
    orders.server.advance_clock(25 * HOUR_MS)
    orders.put("retained")
    assert poll(orders.consumer()) == ["retained"]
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
    since = datetime.now(timezone.utc) + timedelta(minutes=30)

    def run(*flags):
        command = [sys.executable, consumer.__file__, "orders", "--since", since.isoformat(), *flags]
        command += ["--checkpoint", orders.checkpoint, "--endpoint", orders.server.url]
        output = subprocess.run(command, check=True, stdout=subprocess.PIPE, timeout=60).stdout
        return [order_id(json.loads(line)) for line in output.splitlines()]

    orders.put("too early")
    orders.server.advance_clock(HOUR_MS)
    orders.put("first")
    assert run() == ["first"]

    orders.put("second")
    orders.tables.delete_table(TableName="orders")
    assert run("--follow") == ["second"]
