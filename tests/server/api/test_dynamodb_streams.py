"""The DynamoDB Streams API, through boto3 and plain HTTP, on every platform."""

import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta, timezone

import pytest
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from botocore.exceptions import ClientError
from harness.tables import create_table

EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
INVALID = "One or more parameter values were invalid: "


class Source:
    """A table's stream, or an S2 stream, whose records each carry a label."""

    def __init__(self, server, name, kind="table"):
        self.server, self.name, self.kind = server, name, kind
        self.streams = server.aws("dynamodbstreams")
        if kind == "table":
            self.tables = server.aws("dynamodb")
            create_table(self.tables, name, {"id": "S"})
        else:
            server.http.post("/v1/basins", json={"basin": name}).raise_for_status()
            self.s2("POST", "", json={"stream": "events", "config": {"retention_policy": {"age": 86400}}})
        [stream] = self.streams.list_streams(TableName=name if kind == "table" else f"s2.{name}.events")[
            "Streams"
        ]
        self.arn = stream["StreamArn"]
        self.shards = [shard["ShardId"] for shard in self.describe()["Shards"]]

    def s2(self, method, path, basin=None, **options):
        headers = {"s2-basin": basin or self.name}
        return self.server.http.request(
            method, f"/v1/streams{path}", headers=headers, **options
        ).raise_for_status()

    def describe(self):
        return self.streams.describe_stream(StreamArn=self.arn)["StreamDescription"]

    def write(self, label, key=None):
        if self.kind == "table":
            self.tables.put_item(TableName=self.name, Item={"id": {"S": key or label}, "body": {"S": label}})
        else:
            self.s2("POST", "/events/records", json={"records": [{"body": label}]})

    def times(self):
        """Each record's creation millisecond, which only the S2 API shows."""
        path, basin = (self.name, "dynamodb-streams") if self.kind == "table" else ("events", None)
        records = self.s2("GET", f"/{path}/records?seq_num=0", basin).json()["records"]
        return [EPOCH + timedelta(milliseconds=record["timestamp"]) for record in records]

    def iterator(self, kind, shard=0, **members):
        members |= {"StreamArn": self.arn, "ShardId": self.shards[shard], "ShardIteratorType": kind}
        return self.streams.get_shard_iterator(**members)["ShardIterator"]

    def records(self, kind, **members):
        return self.streams.get_records(ShardIterator=self.iterator(kind, **members))["Records"]

    def read(self, iterator):
        return labels(self.streams.get_records(ShardIterator=iterator)["Records"])


@pytest.fixture(params=["table", "s2"])
def kind(request):
    return request.param


@pytest.fixture
def source(server, name, kind):
    return Source(server, name, kind)


def labels(records):
    return [record["dynamodb"]["NewImage"]["body"]["S"] for record in records]


def refusal(call, *arguments, **members):
    with pytest.raises(ClientError) as raised:
        call(*arguments, **members)
    return raised.value.response["Error"]["Code"], raised.value.response["Error"]["Message"]


def test_at_timestamp_cuts_at_the_millisecond(source):
    for label in "abc":
        source.write(label)
        time.sleep(0.003)
    b = source.times()[1]
    for since, wanted in [
        (b - timedelta(hours=25), "abc"),
        (b, "bc"),
        (b + timedelta(microseconds=999), "bc"),
        (b + timedelta(milliseconds=1), "c"),
        (datetime.now(timezone.utc), ""),
    ]:
        assert labels(source.records("AT_TIMESTAMP", Timestamp=since)) == list(wanted)


def test_resuming_at_a_records_approximate_time_repeats_it(source):
    source.write("a")
    [record] = source.records("TRIM_HORIZON")
    created = record["dynamodb"]["ApproximateCreationDateTime"]
    assert created == source.times()[0].replace(microsecond=0)
    assert source.records("AT_TIMESTAMP", Timestamp=created) == [record]


def test_the_other_four_iterator_types(source):
    source.write("a")
    source.write("b")
    latest = source.iterator("LATEST")
    source.write("c")
    records = source.records("TRIM_HORIZON")
    b = records[1]["dynamodb"]["SequenceNumber"]
    assert labels(records) == ["a", "b", "c"]
    assert source.read(latest) == ["c"]
    assert source.records("AT_SEQUENCE_NUMBER", SequenceNumber=b) == records[1:]
    assert source.records("AFTER_SEQUENCE_NUMBER", SequenceNumber=b) == records[2:]


def test_parameter_faults_have_the_services_texts(source):
    now, number = datetime.now(timezone.utc), "1" * 21
    for kind, members, message in [
        ("AT_TIMESTAMP", {}, "Valid timestamp must be provided when the iterator type is AT_TIMESTAMP"),
        (
            "AT_TIMESTAMP",
            {"Timestamp": now + timedelta(minutes=10)},
            "Timestamp parameter cannot be greater than the current timestamp",
        ),
        ("LATEST", {"Timestamp": now}, "Timestamp should not be passed for this iterator type"),
        ("LATEST", {"SequenceNumber": number}, "SequenceNumber should not be passed for this iterator type"),
        ("AT_SEQUENCE_NUMBER", {}, "SequenceNumber cannot be null"),
    ]:
        assert refusal(source.iterator, kind, **members) == ("ValidationException", INVALID + message)


def test_plain_http_takes_an_exponent_and_is_answered_with_a_checksum(source):
    def call(operation, body):
        headers = {"x-amz-target": f"DynamoDBStreams_20120810.{operation}"}
        answer = source.server.http.post("/", headers=headers, content=body)
        assert answer.headers["content-type"] == "application/x-amz-json-1.0"
        assert int(answer.headers["x-amz-crc32"]) == zlib.crc32(answer.content)
        return answer.status_code, answer.json()

    source.write("a")
    start = f'"StreamArn":"{source.arn}","ShardId":"{source.shards[0]}","ShardIteratorType":"AT_TIMESTAMP"'
    _, answer = call("GetShardIterator", f'{{{start},"Timestamp":1.5E9}}')
    status, page = call("GetRecords", f'{{"ShardIterator":"{answer["ShardIterator"]}"}}')
    assert (status, labels(page["Records"])) == (200, ["a"])
    assert call("GetShardIterator", f'{{{start},"Timestamp":"1.5E9"}}') == (
        400,
        {
            "__type": "com.amazon.coral.service#SerializationException",
            "message": "STRING_VALUE cannot be converted to Date",
        },
    )


def test_a_consumer_that_polls_during_concurrent_writes_gets_each_once_and_in_order(source):
    iterator, seen = source.iterator("AT_TIMESTAMP", Timestamp=datetime.now(timezone.utc)), []
    written = {writer: [f"{writer}{index}" for index in range(15)] for writer in "abcd"}
    with ThreadPoolExecutor(len(written)) as pool:
        jobs = [
            pool.submit(lambda own=own: [source.write(label) for label in own]) for own in written.values()
        ]
        while True:
            is_done = all(job.done() for job in jobs)
            page = source.streams.get_records(ShardIterator=iterator, Limit=7)
            seen, iterator = seen + labels(page["Records"]), page["NextShardIterator"]
            if is_done and not page["Records"]:
                break
    assert [job.exception() for job in jobs] == [None] * len(jobs)
    assert {writer: [label for label in seen if label[0] == writer] for writer in written} == written


def test_an_iterator_outlives_a_killed_server_then_expires_and_its_records_are_trimmed(start_server, name):
    server = start_server(test_clock=True)
    sources = [Source(server, name, kind) for kind in ["table", "s2"]]
    iterators = [source.iterator("LATEST") for source in sources]
    for source in sources:
        source.write("a")
    server.kill()
    server.start()
    assert [source.read(iterator) for source, iterator in zip(sources, iterators, strict=True)] == [["a"]] * 2

    numbers = [source.records("TRIM_HORIZON")[0]["dynamodb"]["SequenceNumber"] for source in sources]
    server.advance_clock(24 * 3600 * 1000)
    for source, iterator, number in zip(sources, iterators, numbers, strict=True):
        assert refusal(source.read, iterator) == ("ExpiredIteratorException", "Shard iterator has expired")
        assert refusal(source.iterator, "AT_SEQUENCE_NUMBER", SequenceNumber=number)[0] == (
            "TrimmedDataAccessException"
        )
        assert source.records("TRIM_HORIZON") == []


def test_a_deleted_tables_shards_are_read_to_their_ends(start_server, name):
    source = Source(start_server(stream_shards=4), name)
    keys = [f"item-{index}" for index in range(12)]
    for version in "12":
        for key in keys:
            source.write(f"{key}/{version}", key)
    source.tables.delete_table(TableName=name)
    assert (source.describe()["StreamStatus"], len(source.shards)) == ("DISABLED", 4)

    seen = []
    for shard in range(4):
        page = source.streams.get_records(ShardIterator=source.iterator("TRIM_HORIZON", shard))
        assert "NextShardIterator" not in page
        seen += labels(page["Records"])
    for key in keys:
        assert [label for label in seen if label.startswith(f"{key}/")] == [f"{key}/1", f"{key}/2"]
    children = {"Type": "CHILD_SHARDS", "ShardId": source.shards[0]}
    answer = source.streams.describe_stream(StreamArn=source.arn, ShardFilter=children)
    assert answer["StreamDescription"]["Shards"] == []


def test_signed_calls_pass_and_wrong_credentials_do_not(secured_server, name, kind):
    source = Source(secured_server, name, kind)
    source.write("é")
    assert labels(source.records("AT_TIMESTAMP", Timestamp=source.times()[0])) == ["é"]

    for credentials, code in [
        ({"secret": "wrong"}, "InvalidSignatureException"),
        ({"access_key_id": "other"}, "UnrecognizedClientException"),
    ]:
        assert refusal(secured_server.aws("dynamodbstreams", **credentials).list_streams)[0] == code


def test_a_signature_covers_the_body_the_target_and_the_region(secured_server):
    def send(region="us-east-1", body=b"{}", **changes):
        headers = {"x-amz-target": "DynamoDBStreams_20120810.ListStreams"}
        request = AWSRequest("POST", secured_server.url + "/", headers, data=b"{}")
        SigV4Auth(Credentials("tailrace", secured_server.token), "dynamodb", region).add_auth(request)
        headers = {name.lower(): value for name, value in request.headers.items()} | changes
        answer = secured_server.http.post("/", headers=headers, content=body)
        assert secured_server.token not in answer.text
        return answer.json().get("__type", "#accepted").split("#")[1]

    assert send() == "accepted"
    assert send(body=b'{"Limit":1}') == "InvalidSignatureException"
    assert send(**{"x-amz-target": "DynamoDB_20120810.ListTables"}) == "InvalidSignatureException"
    assert send(region="eu-west-1") == "InvalidSignatureException"
    assert send(authorization=f"Bearer {secured_server.token}") == "IncompleteSignatureException"
