"""Each test starts from `init.json`, whatever the others did. Each runs twice here, to show that."""

import time

import pytest

pytestmark = pytest.mark.parametrize("run", ["first", "second"])
DAY_SECS = 24 * 60 * 60


def order_ids(tailrace):
    return sorted(item["id"]["S"] for item in tailrace.dynamodb.scan(TableName="orders")["Items"])


def test_a_cancelled_order_is_the_next_change(tailrace, run):
    arn = tailrace.dynamodb.describe_table(TableName="orders")["Table"]["LatestStreamArn"]
    [shard] = tailrace.streams.describe_stream(StreamArn=arn)["StreamDescription"]["Shards"]
    start = {"StreamArn": arn, "ShardId": shard["ShardId"], "ShardIteratorType": "LATEST"}
    iterator = tailrace.streams.get_shard_iterator(**start)["ShardIterator"]

    tailrace.dynamodb.delete_item(TableName="orders", Key={"id": {"S": "1"}})

    [record] = tailrace.streams.get_records(ShardIterator=iterator)["Records"]
    assert (record["eventName"], record["dynamodb"]["OldImage"]["total"]) == ("REMOVE", {"N": "9.5"})


def test_an_unpaid_order_expires_after_a_day(tailrace, run):
    unpaid = {"id": {"S": "3"}, "expires_at": {"N": str(int(time.time()) + DAY_SECS)}}
    tailrace.dynamodb.put_item(TableName="orders", Item=unpaid)
    tailrace.post("sweep")
    assert order_ids(tailrace) == ["1", "2", "3"]

    tailrace.post("clock", advance_ms=2 * DAY_SECS * 1000)
    tailrace.post("sweep")
    assert order_ids(tailrace) == ["1", "2"]


def test_a_deleted_table_is_back_for_the_next_test(tailrace, run):
    assert order_ids(tailrace) == ["1", "2"]
    tailrace.dynamodb.delete_table(TableName="orders")
    assert tailrace.dynamodb.list_tables()["TableNames"] == []
