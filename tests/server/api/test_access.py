"""Every route against every kind of bad credential, and who is served when there is no root token."""

import base64
import json
import re
import time
import uuid
from datetime import datetime, timedelta, timezone
from typing import NamedTuple
from unittest import mock

import httpx
import pytest
import s2_sdk
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from botocore.exceptions import ClientError
from harness.fixtures import launcher
from harness.processes import ROOT
from harness.s2 import Basin, bearer, issue, refusal

OPERATIONS = {operation.value for operation in s2_sdk.Operation}
EVERYTHING = {kind: {"prefix": ""} for kind in ["basins", "streams", "access_tokens"]}
# What a route needs, where that is not a set of S2 operations.
NOTHING, ROOT_TOKEN, SIGNATURE = "nothing", "the root token", "a signature"


class Route(NamedTuple):
    """`NAME` stands for the test's basin, stream, token and table, which all exist. `NEW` is a free name."""

    line: str
    # All of these operations. Any one of `a|b` will do.
    needs: str
    # The kinds of resource that the token's scope must reach.
    resources: str = ""
    body: object = None
    headers: dict | None = None
    query: str = ""


def command(name, body):
    record = {"headers": [["", base64.b64encode(name).decode()]], "body": base64.b64encode(body).decode()}
    return {"records": [record]}, {"s2-format": "base64"}


def dynamodb(operation, api="DynamoDB", **body):
    headers = {"x-amz-target": f"{api}_20120810.{operation}", "content-type": "application/x-amz-json-1.0"}
    return Route("POST /", SIGNATURE, body=body, headers=headers)


def new_table(name):
    return {
        "TableName": name,
        "KeySchema": [{"AttributeName": "id", "KeyType": "HASH"}],
        "AttributeDefinitions": [{"AttributeName": "id", "AttributeType": "S"}],
        "BillingMode": "PAY_PER_REQUEST",
        "StreamSpecification": {"StreamEnabled": True, "StreamViewType": "KEYS_ONLY"},
    }


BOTH, RECORDS, KEY = "basins streams", "/v1/streams/{stream}/records", {"id": {"S": "1"}}
SPAN = f"start={int(time.time()) - 3600}&end={int(time.time())}"
NEW_TOKEN = {"id": "NEW", "scope": {"ops": ["issue-access-token"]}}
TABLE_ARN = "arn:aws:dynamodb:us-east-1:000000000000:table/NAME"
SESSION, SSE = {"content-type": "s2s/proto"}, {"accept": "text/event-stream"}
ROUTES = [
    Route("GET /v1/basins", "list-basins"),
    Route("POST /v1/basins", "create-basin", "basins", {"basin": "NEW"}),
    Route("PUT /v1/basins/{basin}", "create-basin reconfigure-basin", "basins", {}),
    Route("GET /v1/basins/{basin}", "get-basin-config", "basins"),
    Route("PATCH /v1/basins/{basin}", "reconfigure-basin", "basins", {"create_stream_on_read": True}),
    Route("DELETE /v1/basins/{basin}", "delete-basin", "basins"),
    Route("GET /v1/streams", "list-streams", "basins"),
    Route("GET /_tailrace/streams", "list-streams check-tail|read", "basins"),
    Route("POST /v1/streams", "create-stream", BOTH, {"stream": "NEW"}),
    Route(
        "PUT /v1/streams/{stream}", "create-stream reconfigure-stream", BOTH, {"storage_class": "standard"}
    ),
    Route("GET /v1/streams/{stream}", "get-stream-config", BOTH),
    Route("PATCH /v1/streams/{stream}", "reconfigure-stream", BOTH, {"storage_class": "standard"}),
    Route("DELETE /v1/streams/{stream}", "delete-stream", BOTH),
    Route(f"GET {RECORDS}/tail", "check-tail", BOTH),
    Route(f"POST {RECORDS}", "append", BOTH, {"records": [{}]}),
    Route(f"POST {RECORDS}", "append|fence|trim", BOTH, headers=SESSION),
    Route(f"POST {RECORDS}", "fence", BOTH, *command(b"fence", b"token")),
    Route(f"POST {RECORDS}", "trim", BOTH, *command(b"trim", bytes(8))),
    Route(f"GET {RECORDS}", "read", BOTH, query="seq_num=0"),
    Route(f"GET {RECORDS}", "read", BOTH, headers=SSE, query="seq_num=0&count=1"),
    Route(f"GET {RECORDS}", "read", BOTH, headers=SESSION, query="seq_num=0&count=1"),
    Route("GET /v1/access-tokens", "list-access-tokens"),
    Route("POST /v1/access-tokens", "issue-access-token", "access_tokens", NEW_TOKEN),
    Route("DELETE /v1/access-tokens/{id}", "revoke-access-token", "access_tokens"),
    Route("GET /v1/metrics", "account-metrics", query=f"set=account-ops&{SPAN}"),
    Route("GET /v1/metrics/{basin}", "basin-metrics", "basins", query=f"set=storage&{SPAN}"),
    Route("GET /v1/metrics/{basin}/{stream}", "stream-metrics", BOTH, query=f"set=storage&{SPAN}"),
    Route("GET /v1/locations", "list-locations"),
    Route("GET /v1/locations/default", "get-default-location"),
    Route("PUT /v1/locations/default", "set-default-location", body="local"),
    dynamodb("CreateTable", **new_table("NEW")),
    dynamodb("ListTables"),
    dynamodb("DescribeTable", TableName="NAME"),
    dynamodb("UpdateTable", TableName="NAME", DeletionProtectionEnabled=True),
    dynamodb(
        "UpdateTimeToLive", TableName="NAME", TimeToLiveSpecification={"Enabled": True, "AttributeName": "t"}
    ),
    dynamodb("DeleteTable", TableName="NAME"),
    dynamodb("DescribeTimeToLive", TableName="NAME"),
    dynamodb("PutItem", TableName="NAME", Item=KEY),
    dynamodb("GetItem", TableName="NAME", Key=KEY),
    dynamodb("UpdateItem", TableName="NAME", Key=KEY),
    dynamodb("DeleteItem", TableName="NAME", Key=KEY),
    dynamodb(
        "Query",
        TableName="NAME",
        KeyConditionExpression="id = :id",
        ExpressionAttributeValues={":id": KEY["id"]},
    ),
    dynamodb("Scan", TableName="NAME"),
    dynamodb("BatchGetItem", RequestItems={"NAME": {"Keys": [KEY]}}),
    dynamodb("BatchWriteItem", RequestItems={"NAME": [{"PutRequest": {"Item": KEY}}]}),
    dynamodb("TransactWriteItems", TransactItems=[{"Put": {"TableName": "NAME", "Item": KEY}}]),
    dynamodb("TransactGetItems", TransactItems=[{"Get": {"TableName": "NAME", "Key": KEY}}]),
    dynamodb("TagResource", ResourceArn=TABLE_ARN, Tags=[{"Key": "k", "Value": "v"}]),
    dynamodb("UntagResource", ResourceArn=TABLE_ARN, TagKeys=["k"]),
    dynamodb("ListTagsOfResource", ResourceArn=TABLE_ARN),
    dynamodb("ListStreams", "DynamoDBStreams"),
    dynamodb("DescribeStream", "DynamoDBStreams", StreamArn="STREAM"),
    dynamodb(
        "GetShardIterator", "DynamoDBStreams", StreamArn="STREAM", ShardId="SHARD", ShardIteratorType="LATEST"
    ),
    dynamodb("GetRecords", "DynamoDBStreams", ShardIterator="ITERATOR"),
    Route("GET /metrics", ROOT_TOKEN),
    Route("POST /_tailrace/sweep", ROOT_TOKEN),
    Route("POST /_tailrace/clock", ROOT_TOKEN, body={"advance_ms": 1}),
    Route("POST /_tailrace/apply", ROOT_TOKEN, body={"basins": [{"name": "NEW"}]}),
    Route("GET /health", NOTHING),
    Route("GET /ping", NOTHING),
    Route("GET /console", NOTHING),
]


def each_route(holds):
    routes = [route for route in ROUTES if holds(route.needs)]
    names = [" ".join([r.line, r.needs, *list((r.headers or {}).values())[:1]]) for r in routes]
    return pytest.mark.parametrize("route", routes, ids=names)


def send(server, route, name, headers=None, sign=None, words=None):
    """Sends the route's request with no credentials but those in `headers`, or those that `sign` adds."""
    method, path = re.sub(r"\{\w+\}", name, route.line).split()
    headers = {"s2-basin": name, "content-type": "application/json"} | (route.headers or {}) | (headers or {})
    body = "" if route.body is None else json.dumps(route.body)
    words = {"NAME": name, "NEW": f"{name}-new"} | (words or {})
    body = re.sub("|".join(words), lambda word: words[word[0]], body)
    request = AWSRequest(method, f"{server.url}{path}?{route.query}".rstrip("?"), headers, body)
    if sign:
        sign(request)
    # Unlike `request`, `send` adds none of the client's own headers.
    return server.http.send(httpx.Request(method, request.url, headers=dict(request.headers), content=body))


def signer(secret, key_id="tailrace", region="us-east-1", age=timedelta()):
    def sign(request):
        with mock.patch("botocore.auth.get_current_datetime", lambda: datetime.now(timezone.utc) - age):
            SigV4Auth(Credentials(key_id, secret), "dynamodb", region).add_auth(request)

    return sign


@pytest.fixture(scope="session")
def guarded(request, platform):
    """A server with a root token, and in `tokens` the others: each has, or had, every S2 permission."""
    with launcher(request) as launch:
        server = launch(platform, root_token="root-" + uuid.uuid4().hex, test_clock=True)
        scope = EVERYTHING | {"ops": sorted(OPERATIONS)}
        in_an_hour = (datetime.now(timezone.utc) + timedelta(hours=1)).isoformat()
        server.tokens = {
            "expired": issue(server, scope, expires_at=in_an_hour),
            "revoked": issue(server, scope, id="revoked"),
            "valid": issue(server, scope),
        }
        for token in server.tokens.values():
            server.http.get("/v1/basins", headers=bearer(token)).raise_for_status()
        server.advance_clock(3_600_000)
        server.http.delete("/v1/access-tokens/revoked").raise_for_status()
        yield server


def unauthenticated(server):
    """Headers that prove nothing, by what is wrong with them."""
    valid = server.tokens["valid"]
    return {
        "none": {},
        "wrong": bearer("wrong"),
        "part of the root token": bearer(server.token[:-1]),
        "part of a token": bearer(valid[:-1]),
        "another scheme": {"authorization": f"Basic {valid}"},
        "expired": bearer(server.tokens["expired"]),
        "revoked": bearer(server.tokens["revoked"]),
    }


def test_the_table_has_every_documented_route_and_every_s2_operation():
    paths = json.loads((ROOT / "docs/openapi.json").read_text())["paths"]
    documented = {
        f"{method.upper()} {path}" for path in paths for method in paths[path].keys() - {"parameters"}
    }
    lines = {route.line for route in ROUTES}
    assert documented <= lines
    assert {line for line in lines if " /v1/" in line} <= documented
    assert OPERATIONS <= {need for route in ROUTES for need in route.needs.split()}


@each_route(lambda needs: needs not in (NOTHING, ROOT_TOKEN, SIGNATURE))
def test_an_s2_route_needs_its_operations_and_resources_and_no_more(guarded, route, name):
    basin = Basin(guarded, name, create_stream_on_append=True)
    basin.append(name, "x").raise_for_status()
    issue(guarded, {"ops": ["read"]}, id=name)

    def state():
        paths = [f"/v1/basins/{name}", f"/v1/streams/{name}", f"/v1/streams/{name}/records/tail"]
        paths += [f"/v1/{kind}?prefix={name}" for kind in ["basins", "streams", "access-tokens"]]
        return [basin.request("GET", path).text for path in paths]

    before, needs, resources = state(), route.needs.split(), route.resources.split()
    for fault, headers in unauthenticated(guarded).items():
        assert refusal(send(guarded, route, name, headers)) == (401, "authn"), fault
    out_of_scope = [EVERYTHING | {"ops": sorted(OPERATIONS - {*need.split("|")})} for need in needs] + [
        EVERYTHING | {"ops": sorted(OPERATIONS), kind: names}
        for kind in resources
        for names in [{"prefix": f"{name}-other"}, {"exact": name[:-1]}, None]
    ]
    for scope in out_of_scope:
        response = send(guarded, route, name, bearer(issue(guarded, scope)))
        assert refusal(response) == (403, "permission_denied"), scope
    assert state() == before

    least = {"ops": [need.split("|")[0] for need in needs]} | {kind: {"prefix": name} for kind in resources}
    send(guarded, route, name, bearer(issue(guarded, least))).raise_for_status()


@each_route(lambda needs: needs == SIGNATURE)
def test_a_dynamodb_operation_needs_a_fresh_signature_by_the_root_token(guarded, route, name):
    tables, streams = guarded.aws("dynamodb"), guarded.aws("dynamodbstreams")
    arn = tables.create_table(**new_table(name))["TableDescription"]["LatestStreamArn"]
    [shard] = streams.describe_stream(StreamArn=arn)["StreamDescription"]["Shards"]
    start = {"StreamArn": arn, "ShardId": shard["ShardId"], "ShardIteratorType": "LATEST"}
    iterator = streams.get_shard_iterator(**start)["ShardIterator"]
    words = {"STREAM": arn, "SHARD": shard["ShardId"], "ITERATOR": iterator}

    root = guarded.token
    for credentials, expected in [
        ({}, "MissingAuthenticationToken"),
        ({"headers": bearer(root)}, "IncompleteSignature"),
        ({"sign": signer(root, key_id="other")}, "UnrecognizedClient"),
        ({"sign": signer("wrong")}, "InvalidSignature"),
        ({"sign": signer(root, age=timedelta(minutes=16))}, "InvalidSignature"),
        ({"sign": signer(root, region="eu-west-1")}, "InvalidSignature"),
        *[({"sign": signer(token)}, "InvalidSignature") for token in guarded.tokens.values()],
    ]:
        response = send(guarded, route, name, words=words, **credentials)
        assert (response.status_code, response.json()["__type"].split("#")[1]) == (
            400,
            f"{expected}Exception",
        )
        assert root not in response.text
    assert tables.scan(TableName=name)["Count"] == 0

    send(guarded, route, name, sign=signer(root), words=words).raise_for_status()


@each_route(lambda needs: needs == ROOT_TOKEN)
def test_an_operator_route_takes_only_the_root_token(guarded, route, name):
    for fault, headers in (unauthenticated(guarded) | {"not root": bearer(guarded.tokens["valid"])}).items():
        assert refusal(send(guarded, route, name, headers)) == (401, "authn"), fault
    send(guarded, route, name, bearer(guarded.token)).raise_for_status()


@each_route(lambda needs: needs == NOTHING)
def test_an_open_route_answers_the_same_to_everyone(guarded, route, name):
    expected = send(guarded, route, name, bearer(guarded.token)).raise_for_status().text
    for fault, headers in unauthenticated(guarded).items():
        assert send(guarded, route, name, headers).text == expected, fault


def test_boto3_reads_an_s2_stream_only_with_the_root_token_as_its_secret(guarded, name):
    Basin(guarded, name).create("s")
    table = {"TableName": f"s2.{name}.s"}
    assert len(guarded.aws("dynamodbstreams").list_streams(**table)["Streams"]) == 1
    with pytest.raises(ClientError, match="InvalidSignatureException"):
        guarded.aws("dynamodbstreams", secret=guarded.tokens["valid"]).list_streams(**table)


def test_no_secret_reaches_the_log_or_the_listing(guarded):
    for route in ROUTES:
        send(guarded, route, "no-such-name", bearer(guarded.tokens["revoked"]))
    visible = guarded.log.read_text() + guarded.http.get("/v1/access-tokens").raise_for_status().text
    assert [token for token in [guarded.token, *guarded.tokens.values()] if token in visible] == []


def test_without_a_root_token_every_route_refuses_a_foreign_host_or_origin(server, name):
    for route in ROUTES:
        for headers, setting in [
            ({"host": "elsewhere.example"}, "root_token"),
            ({"host": "localhost.elsewhere.example", "spin-client-addr": "127.0.0.1:1"}, "root_token"),
            ({"origin": "https://app.example"}, "cors_origins"),
            ({"origin": "null"}, "cors_origins"),
        ]:
            response = send(server, route, name, headers)
            expected = "AccessDeniedException" if route.needs == SIGNATURE else "permission_denied"
            assert response.is_client_error, (route, headers)
            assert expected in response.text and setting in response.text, (route, headers)
            assert "access-control-allow-origin" not in response.headers


@pytest.mark.parametrize(
    "headers",
    [
        {},
        bearer("anything"),
        {"host": "localhost:3000"},
        {"host": "my-basin.localhost"},
        {"origin": "http://localhost:5173"},
        # If the client's word counted, this would be refused.
        {"spin-client-addr": "192.0.2.1:1"},
    ],
    ids=str,
)
def test_without_a_root_token_this_machine_is_served(server, name, headers):
    for route in [Route("GET /v1/basins", NOTHING), dynamodb("ListTables"), Route("GET /metrics", NOTHING)]:
        assert send(server, route, name, headers).status_code == 200, route


def test_cors_origins_admits_the_listed_origin_alone(tuned_server, name):
    asked = "authorization,s2-basin,s2-stream-config"
    preflight = {"access-control-request-method": "PUT", "access-control-request-headers": asked}
    path, listed = f"/v1/basins/{name}", {"origin": "https://app.example"}

    for origin in ["https://other.example", "http://app.example", "https://app.example.other.example"]:
        for method, headers in [("OPTIONS", preflight), ("PUT", {})]:
            response = tuned_server.http.request(method, path, headers=headers | {"origin": origin})
            assert refusal(response) == (403, "permission_denied")
            assert "access-control-allow-origin" not in response.headers

    allowed = tuned_server.http.options(path, headers=preflight | listed).raise_for_status().headers
    assert allowed["access-control-allow-headers"] == asked
    assert "PUT" in allowed["access-control-allow-methods"]
    created = tuned_server.http.put(path, headers=listed).raise_for_status().headers
    assert (
        created["access-control-allow-origin"] == allowed["access-control-allow-origin"] == listed["origin"]
    )
    assert created["s2-provision-result"] == "created"
    assert "s2-provision-result" in created["access-control-expose-headers"]
