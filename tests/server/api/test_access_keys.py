"""Access keys reach their own tables, as far as their access goes, and nothing else by any way."""

import datetime
import json

import pytest
from botocore.exceptions import ClientError
from harness.fixtures import launcher
from harness.machine import free_port
from harness.tables import create_table, key_schema

pytestmark = pytest.mark.once_per_host
KEY = {"k": {"S": "a"}}
LEVELS = ["read", "write", "admin"]


@pytest.fixture(scope="module")
def server(request, platform):
    with launcher(request) as launch:
        endpoint = f"http://127.0.0.1:{free_port()}"
        yield launch(platform, root_token="a-root-token", test_mode=True, lambda_endpoint=endpoint)


@pytest.fixture(autouse=True)
def empty(server):
    server.http.post("/_tailrace/reset").raise_for_status()


def issue(server, **members):
    """Returns a function that makes the key's clients."""
    issued = server.http.post("/_tailrace/keys", json=members).raise_for_status().json()
    return lambda service: server.aws(service, issued["access_key_id"], issued["secret_access_key"])


def outcome(client, operation, members):
    try:
        answer = getattr(client, operation)(**members)
    except ClientError as error:
        return error.response["Error"]["Code"]
    return (
        answer["Responses"][0].get("Error", {}).get("Code", "ok")
        if operation == "batch_execute_statement"
        else "ok"
    )


def ways_to(server, name):
    """Makes a table, and gives each way to reach it: its access, service, operation and members."""
    stream = create_table(server.aws("dynamodb"), name, {"k": "S"})
    server.aws("dynamodb").put_item(TableName=name, Item=KEY)
    arn, table, streams = stream.partition("/stream/")[0], {"TableName": name}, server.aws("dynamodbstreams")
    shard = streams.describe_stream(StreamArn=stream)["StreamDescription"]["Shards"][0]["ShardId"]
    start = {"StreamArn": stream, "ShardId": shard, "ShardIteratorType": "LATEST"}
    source = {"EventSourceArn": stream, "StartingPosition": "LATEST", "Enabled": False}
    mapping = server.aws("lambda").create_event_source_mapping(FunctionName="f", **source)
    uuid = {"UUID": mapping["UUID"]}
    select = {"Statement": f"SELECT * FROM \"{name}\" WHERE k = 'a'"}
    update = {"Statement": f"UPDATE \"{name}\" SET n = 1 WHERE k = 'a'"}
    definition = {
        "KeySchema": key_schema("k"),
        "AttributeDefinitions": [{"AttributeName": "k", "AttributeType": "S"}],
        "BillingMode": "PAY_PER_REQUEST",
    }
    return [
        ("read", "dynamodb", "get_item", table | {"Key": KEY}),
        ("read", "dynamodb", "get_item", {"TableName": arn, "Key": KEY}),
        ("read", "dynamodb", "scan", table),
        ("read", "dynamodb", "batch_get_item", {"RequestItems": {name: {"Keys": [KEY]}}}),
        ("read", "dynamodb", "transact_get_items", {"TransactItems": [{"Get": table | {"Key": KEY}}]}),
        ("read", "dynamodb", "execute_statement", select),
        ("read", "dynamodb", "batch_execute_statement", {"Statements": [select]}),
        ("read", "dynamodb", "execute_transaction", {"TransactStatements": [select]}),
        ("read", "dynamodb", "describe_table", table),
        ("read", "dynamodb", "describe_time_to_live", table),
        ("read", "dynamodb", "describe_continuous_backups", table),
        ("read", "dynamodb", "list_tags_of_resource", {"ResourceArn": arn}),
        ("read", "dynamodbstreams", "list_streams", table),
        ("read", "dynamodbstreams", "describe_stream", {"StreamArn": stream}),
        ("read", "dynamodbstreams", "get_shard_iterator", start),
        (
            "read",
            "dynamodbstreams",
            "get_records",
            {"ShardIterator": streams.get_shard_iterator(**start)["ShardIterator"]},
        ),
        ("read", "lambda", "get_event_source_mapping", uuid),
        ("read", "lambda", "list_tags", {"Resource": mapping["EventSourceMappingArn"]}),
        ("write", "dynamodb", "put_item", table | {"Item": KEY}),
        ("write", "dynamodb", "batch_write_item", {"RequestItems": {arn: [{"PutRequest": {"Item": KEY}}]}}),
        ("write", "dynamodb", "transact_write_items", {"TransactItems": [{"Put": table | {"Item": KEY}}]}),
        ("write", "dynamodb", "execute_statement", update),
        ("write", "dynamodb", "batch_execute_statement", {"Statements": [update]}),
        ("write", "dynamodb", "execute_transaction", {"TransactStatements": [update]}),
        ("admin", "dynamodb", "tag_resource", {"ResourceArn": arn, "Tags": [{"Key": "a", "Value": "b"}]}),
        ("admin", "dynamodb", "update_table", table | {"DeletionProtectionEnabled": False}),
        ("admin", "lambda", "create_event_source_mapping", source | {"FunctionName": "g"}),
        ("admin", "lambda", "update_event_source_mapping", uuid | {"BatchSize": 1}),
        ("admin", "lambda", "delete_event_source_mapping", uuid),
        ("admin", "dynamodb", "delete_table", table),
        ("admin", "dynamodb", "create_table", table | definition),
    ]


@pytest.mark.parametrize("access", LEVELS)
def test_a_key_reaches_its_table_as_far_as_its_access_and_no_other(server, access):
    client = issue(server, id="reports", tables={"exact": "orders"}, access=access)
    clients = {service: client(service) for service in ["dynamodb", "dynamodbstreams", "lambda"]}
    for name in "orders", "orders2":
        for needed, service, operation, members in ways_to(server, name):
            is_allowed = name == "orders" and LEVELS.index(needed) <= LEVELS.index(access)
            # In a batch of statements, each has an error of its own, under a shorter name.
            got = outcome(clients[service], operation, members).removesuffix("Exception")
            assert got == ("ok" if is_allowed else "AccessDenied"), (operation, members)
    assert outcome(clients["dynamodb"], "describe_table", {"TableName": "absent"}) == "AccessDeniedException"


def test_a_batch_with_one_table_outside_the_scope_writes_nothing(server):
    for name in "orders", "others":
        create_table(server.aws("dynamodb"), name, {"k": "S"})
    tables = issue(server, id="k", tables={"exact": "orders"}, access="write")("dynamodb")
    requests = {name: [{"PutRequest": {"Item": KEY}}] for name in ["orders", "others"]}
    assert outcome(tables, "batch_write_item", {"RequestItems": requests}) == "AccessDeniedException"
    assert tables.scan(TableName="orders")["Items"] == []


def test_lists_show_only_what_the_key_may_see(server):
    server.http.post("/_tailrace/apply", json={"basins": [{"name": "my-basin", "streams": [{"name": "a"}]}]})
    for name in "rows", "s-1", "s-2", "tasks":
        arn = create_table(server.aws("dynamodb"), name, {"k": "S"})
        server.aws("lambda").create_event_source_mapping(
            EventSourceArn=arn, FunctionName="f", StartingPosition="LATEST"
        )
    for tables, names, feeds in [
        ({"prefix": "s"}, ["s-1", "s-2"], []),
        ({"exact": "s-2"}, ["s-2"], []),
        ({"prefix": "s2.my-basin."}, [], ["s2.my-basin.a"]),
    ]:
        client = issue(server, id=json.dumps(tables), tables=tables, access="admin")
        pages = client("dynamodb").get_paginator("list_tables").paginate(PaginationConfig={"PageSize": 1})
        assert [name for page in pages for name in page["TableNames"]] == names
        assert [
            stream["TableName"] for stream in client("dynamodbstreams").list_streams()["Streams"]
        ] == names + feeds
        mappings = client("lambda").list_event_source_mappings()["EventSourceMappings"]
        assert sorted(mapping["EventSourceArn"].split("/")[1] for mapping in mappings) == names
        for mapping in mappings:
            # Nor may a mapping write where its owner cannot.
            members = {
                "UUID": mapping["UUID"],
                "DestinationConfig": {"OnFailure": {"Destination": "s2://my-basin/a"}},
            }
            assert (
                outcome(client("lambda"), "update_event_source_mapping", members) == "AccessDeniedException"
            )


def test_a_key_may_pause_a_mapping_that_writes_outside_its_scope_but_not_steer_it(server):
    server.http.post("/_tailrace/apply", json={"basins": [{"name": "my-basin", "streams": [{"name": "a"}]}]})
    uuid = server.aws("lambda").create_event_source_mapping(
        EventSourceArn=create_table(server.aws("dynamodb"), "orders", {"k": "S"}),
        FunctionName="f",
        StartingPosition="LATEST",
        DestinationConfig={"OnFailure": {"Destination": "s2://my-basin/a"}},
    )["UUID"]
    client = issue(server, id="k", tables={"exact": "orders"}, access="admin")("lambda")
    changes = [{"MaximumRetryAttempts": 0}, {"Enabled": False}, {"Enabled": True}]
    outcomes = [outcome(client, "update_event_source_mapping", {"UUID": uuid} | change) for change in changes]
    assert outcomes == ["AccessDeniedException", "ok", "AccessDeniedException"]


def test_a_key_is_listed_without_its_secret_and_ends_by_expiry_or_revocation(server):
    in_an_hour = (datetime.datetime.now(datetime.timezone.utc) + datetime.timedelta(hours=1)).isoformat()
    scope = {"tables": {"prefix": ""}, "access": "read"}
    brief, lasting = (
        issue(server, id="brief", expires_at=in_an_hour, **scope),
        issue(server, id="team/a", **scope),
    )

    def listed(query=""):
        return server.http.get("/_tailrace/keys" + query).json()

    [key] = listed("?start_after=brief")["keys"]
    assert key == scope | {"id": "team/a", "access_key_id": key["access_key_id"], "expires_at": None}
    assert listed("?limit=1")["has_more"]
    assert lasting("sts").get_caller_identity()["UserId"] == key["access_key_id"]
    assert (
        outcome(server.aws("dynamodb", key["access_key_id"]), "list_tables", {})
        == "InvalidSignatureException"
    )
    assert outcome(brief("dynamodb"), "list_tables", {}) == "ok"

    server.advance_clock(3_600_000)
    assert server.http.delete("/_tailrace/keys/team%2Fa").status_code == 204
    assert server.http.delete("/_tailrace/keys/team%2Fa").status_code == 404
    for client in brief, lasting:
        assert outcome(client("dynamodb"), "list_tables", {}) == "UnrecognizedClientException"
    for days, ids in (29, ["brief"]), (1, []):
        server.advance_clock(days * 86_400_000)
        server.sweep()
        assert [key["id"] for key in listed()["keys"]] == ids


def test_a_faulty_request_for_a_key_is_refused(server):
    good = {"id": "a", "tables": {"exact": "orders"}, "access": "read"}
    for change, status in [
        ({"expiresAt": "2999-01-01T00:00:00Z"}, 400),
        ({"expires_at": "2001-01-01T00:00:00Z"}, 422),
        ({"access": "all"}, 400),
        ({"tables": {"exact": "orders", "prefix": "o"}}, 400),
        ({"tables": {"prefix": "orders*"}}, 422),
        ({"id": ""}, 422),
        ({}, 201),
        ({}, 409),
    ]:
        assert server.http.post("/_tailrace/keys", json=good | change).status_code == status, change


def test_the_routes_of_keys_and_of_test_mode_need_the_root_token(server):
    issued = server.http.post(
        "/_tailrace/keys", json={"id": "a", "tables": {"prefix": ""}, "access": "admin"}
    ).json()
    routes = "POST keys,GET keys,DELETE keys/a,POST shards,POST faults,GET faults,DELETE faults,POST reset"
    for method, route in map(str.split, routes.split(",")):
        headers = {"authorization": f"Bearer {issued['secret_access_key']}"}
        assert server.http.request(method, f"/_tailrace/{route}", headers=headers).status_code == 401, route
    assert server.http.get("/2015-03-31/event-source-mappings").status_code in (400, 403)
