"""Writers that keep a server busy through faults, and the check that it kept what it acknowledged."""

import http.client
import itertools
import json
import time

from .threads import Repeating

BASIN = "workload"
RECORDS = "/v1/streams/events/records"
S2_HEADERS = {"s2-basin": BASIN, "content-type": "application/json"}
TABLE = "items"


def create_stream(server):
    server.http.post("/v1/basins", json={"basin": BASIN}).raise_for_status()
    server.http.post("/v1/streams", json={"stream": "events"}, headers=S2_HEADERS).raise_for_status()


def append(server, body):
    return server.http.post(RECORDS, json={"records": [{"body": body}]}, headers=S2_HEADERS)


def read_bodies(server):
    """The whole stream, which must be gapless."""
    bodies = []
    while True:
        response = server.http.get(RECORDS, params={"seq_num": len(bodies)}, headers=S2_HEADERS)
        if response.status_code == 416:
            return bodies
        records = response.raise_for_status().json()["records"]
        assert records, f"nothing at {len(bodies)}, which is below the tail"
        for record in records:
            assert record["seq_num"] == len(bodies)
            bodies.append(record["body"])


class Workload(Repeating):
    """Appends batches of two records and puts items, all different, until the `with` block ends."""

    def __init__(self, server, padding_bytes=100):
        self.server, self.padding = server, "." * padding_bytes
        # The sequence number of each acknowledged batch, by its id.
        self.appended = {}
        self.put = set()
        self.refusals = []
        self.ids = itertools.count()
        create_stream(server)
        server.aws("dynamodb").create_table(
            TableName=TABLE,
            KeySchema=[{"AttributeName": "id", "KeyType": "HASH"}],
            AttributeDefinitions=[{"AttributeName": "id", "AttributeType": "S"}],
            BillingMode="PAY_PER_REQUEST",
            StreamSpecification={"StreamEnabled": True, "StreamViewType": "KEYS_ONLY"},
        )
        super().__init__([self.append_batch] * 4 + [self.put_item] * 2)

    def repeat(self, job):
        connection = http.client.HTTPConnection("127.0.0.1", self.server.port, timeout=60)
        while self.running:
            try:
                job(connection, str(next(self.ids)))
            except (OSError, http.client.HTTPException):
                connection.close()
                time.sleep(0.005)
        connection.close()

    def post(self, connection, path, body, headers):
        connection.request("POST", path, json.dumps(body).encode(), headers)
        response = connection.getresponse()
        answer = json.loads(response.read())
        if response.status == 200:
            return answer
        self.refusals.append((response.status, answer))
        return None

    def batch(self, id):
        return [f"{id}:first:{self.padding}", f"{id}:second:{self.padding}"]

    def append_batch(self, connection, id):
        records = [{"body": body} for body in self.batch(id)]
        if ack := self.post(connection, RECORDS, {"records": records}, S2_HEADERS):
            self.appended[id] = ack["start"]["seq_num"]

    def put_item(self, connection, id):
        headers = {"x-amz-target": "DynamoDB_20120810.PutItem", "content-type": "application/x-amz-json-1.0"}
        if self.post(connection, "/", {"TableName": TABLE, "Item": {"id": {"S": id}}}, headers) is not None:
            self.put.add(id)

    def check(self, server, appended=None, put=None):
        """Each acknowledged write is there once, and none is there in part. Returns how many there are."""
        bodies = read_bodies(server)
        ids = [body.partition(":")[0] for body in bodies[::2]]
        assert len(set(ids)) == len(ids)
        assert bodies == [body for id in ids for body in self.batch(id)]
        for id, seq_num in (appended or self.appended).items():
            assert bodies[seq_num : seq_num + 2] == self.batch(id)

        pages = server.aws("dynamodb").get_paginator("scan").paginate(TableName=TABLE)
        items = [item["id"]["S"] for page in pages for item in page["Items"]]
        assert (put or self.put) <= set(items)
        assert sorted(changed_ids(server)) == sorted(items)
        return len(ids) + len(items)


def changed_ids(server):
    streams = server.aws("dynamodbstreams")
    arn = streams.list_streams(TableName=TABLE)["Streams"][0]["StreamArn"]
    shard = streams.describe_stream(StreamArn=arn)["StreamDescription"]["Shards"][0]["ShardId"]
    start = streams.get_shard_iterator(StreamArn=arn, ShardId=shard, ShardIteratorType="TRIM_HORIZON")
    iterator = start["ShardIterator"]
    while (page := streams.get_records(ShardIterator=iterator))["Records"]:
        yield from (record["dynamodb"]["Keys"]["id"]["S"] for record in page["Records"])
        iterator = page["NextShardIterator"]
