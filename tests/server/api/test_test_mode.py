"""Lineage, faults, reset and the AWS wire, through boto3 on real stores."""

import gzip

import boto3
import pytest
from harness.tables import create_table, read_records


def test_a_consumer_meets_lineage_and_faults_until_the_reset(start_server):
    server = start_server(test_mode=True)
    tables, streams = server.aws("dynamodb"), server.aws("dynamodbstreams")
    arn = create_table(tables, "things", {"k": "N"})
    for n in range(12):
        tables.put_item(TableName="things", Item={"k": {"N": str(n)}})
        if n == 3:
            server.http.post(
                "/_tailrace/shards", json={"table": "things", "action": "split"}
            ).raise_for_status()
        if n == 7:
            server.advance_clock(4 * 3_600_000)
    shards = streams.describe_stream(StreamArn=arn)["StreamDescription"]["Shards"]
    assert ["EndingSequenceNumber" in shard["SequenceNumberRange"] for shard in shards] == [True] * 3 + [
        False
    ] * 2
    assert sorted(int(record["dynamodb"]["Keys"]["k"]["N"]) for record in read_records(server, arn)) == list(
        range(12)
    )

    server.http.post(
        "/_tailrace/faults", json={"operation": "GetRecords", "fault": "throttle"}
    ).raise_for_status()
    with pytest.raises(streams.exceptions.LimitExceededException):
        read_records(server, arn)
    assert len(read_records(server, arn)) == 12

    server.http.post("/_tailrace/reset").raise_for_status()
    assert (tables.list_tables()["TableNames"], streams.list_streams()["Streams"]) == ([], [])
    create_table(tables, "things", {"k": "N"})
    assert tables.scan(TableName="things")["Items"] == []
    assert server.http.post("/_tailrace/verify", json={}).json()["problems"] == []


def test_the_server_says_that_it_is_in_test_mode(launch):
    assert "test mode is on" in launch(flags=["--test-mode"]).log.read_text()
    assert "test mode" not in launch().log.read_text()


def test_keys_are_not_issued_where_no_signature_is_checked(server):
    refusal = server.http.post(
        "/_tailrace/keys", json={"id": "a", "tables": {"prefix": ""}, "access": "read"}
    )
    assert refusal.status_code == 501 and "root_token" in refusal.text


def test_a_client_gets_its_own_region_and_an_account(server, name):
    session = boto3.Session("any", "any", region_name="eu-west-2")
    arn = create_table(session.client("dynamodb", endpoint_url=server.url), name, {"k": "S"})
    account = session.client("sts", endpoint_url=server.url).get_caller_identity()["Account"]
    assert arn.startswith(f"arn:aws:dynamodb:eu-west-2:{account}:table/{name}/")


def test_boto3_sends_and_takes_gzip_and_checks_it(secured_server, name):
    tables = secured_server.aws("dynamodb")
    create_table(tables, name, {"k": "S"})

    def compress(request, **_):
        request.data = gzip.compress(request.data)
        request.headers["Content-Encoding"] = request.headers["Accept-Encoding"] = "gzip"

    tables.meta.events.register("before-sign.dynamodb", compress)
    item = {"k": {"S": "a"}, "text": {"S": "x" * 100_000}}
    tables.put_item(TableName=name, Item=item)
    headers = {}
    tables.meta.events.register(
        "before-parse.dynamodb", lambda response_dict, **_: unpack(response_dict, headers)
    )
    assert tables.get_item(TableName=name, Key={"k": item["k"]})["Item"] == item
    assert headers["content-encoding"] == "gzip"


def unpack(response, headers):
    """botocore checks the checksum of the bytes that came, and leaves it to its caller to inflate them."""
    headers.update({name.lower(): value for name, value in response["headers"].items()})
    response["body"] = gzip.decompress(response["body"])
