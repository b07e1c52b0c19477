"""Short ways to define DynamoDB tables and to read their streams."""


def key_schema(*names):
    roles = zip(names, ["HASH", "RANGE"], strict=False)
    return [{"AttributeName": name, "KeyType": role} for name, role in roles]


def index(name, *key, projection="ALL"):
    return {"IndexName": name, "KeySchema": key_schema(*key), "Projection": {"ProjectionType": projection}}


def create_table(client, name, key, indexed=None, **more):
    """`key` and `indexed` map attributes to their types. Returns the ARN of a stream with both images."""
    types = key | (indexed or {})
    created = client.create_table(
        TableName=name,
        KeySchema=key_schema(*key),
        AttributeDefinitions=[{"AttributeName": name, "AttributeType": kind} for name, kind in types.items()],
        BillingMode="PAY_PER_REQUEST",
        StreamSpecification={"StreamEnabled": True, "StreamViewType": "NEW_AND_OLD_IMAGES"},
        **more,
    )
    return created["TableDescription"].get("LatestStreamArn")


def read_records(server, arn):
    """All that a stream holds, a shard at a time."""
    streams, records = server.aws("dynamodbstreams"), []
    for shard in streams.describe_stream(StreamArn=arn)["StreamDescription"]["Shards"]:
        start = {"StreamArn": arn, "ShardId": shard["ShardId"], "ShardIteratorType": "TRIM_HORIZON"}
        iterator = streams.get_shard_iterator(**start)["ShardIterator"]
        while iterator and (page := streams.get_records(ShardIterator=iterator))["Records"]:
            records += page["Records"]
            iterator = page.get("NextShardIterator")
    return records
