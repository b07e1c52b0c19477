"""`--access-log`: a line for each request, in which users' text stays text."""

import json
import socket

import pytest
from botocore.exceptions import ClientError
from harness.metrics import metrics
from harness.processes import wait_until
from harness.s2 import Basin, bearer, issue

BASIN, ROOT = "logged-basin", "root-secret"
SCOPE = {"basins": {"exact": BASIN}, "streams": {"prefix": ""}, "ops": ["read", "append"]}


def start(launch, log_format="json"):
    server = launch(
        root_token=ROOT, flags=["--access-log", "--log-level", "error", "--log-format", log_format]
    )
    return server, Basin(server, BASIN, create_stream_on_append=True)


def entries(server):
    return [json.loads(line) for line in server.log.read_text().splitlines() if line.startswith("{")]


def test_each_request_has_one_line_with_its_caller_and_there_are_no_others(launch):
    server, basin = start(launch)
    token = issue(server, SCOPE, id="ann")
    from_page = {"basin": BASIN, "access_token": token, "seq_num": 1, "wait": 1}
    responses = [
        basin.append("s", "one", headers=bearer(token)),
        server.http.get("/v1/streams/s/records", params=from_page, headers={"authorization": ""}),
        basin.request("DELETE", "/v1/streams/s", bearer(token)),
        basin.append("s", "two", headers=bearer("wrong-secret")),
        server.http.post("/_tailrace/sweep", headers={"x-request-id": "from-the-proxy"}),
    ]
    with pytest.raises(ClientError) as refused:
        server.aws("dynamodb").describe_table(TableName="missing")
    key = server.http.post(
        "/_tailrace/keys", json={"id": "bob", "tables": {"prefix": ""}, "access": "read"}
    ).json()
    server.aws("dynamodb", key["access_key_id"], key["secret_access_key"]).list_tables()

    logged = entries(server)
    assert [
        [entry.get(name) for name in ["operation", "basin", "status", "token_id"]] for entry in logged
    ] == [
        ["create-basin", BASIN, 201, "root"],
        ["issue-access-token", None, 201, "root"],
        ["append", BASIN, 200, "ann"],
        ["long-poll", BASIN, 200, "ann"],
        ["delete-stream", BASIN, 403, "ann"],
        ["append", BASIN, 401, None],
        ["sweep", None, 200, "root"],
        ["DescribeTable", None, 400, "root"],
        ["keys", None, 201, "root"],
        ["ListTables", None, 200, "bob"],
    ]
    ids = [response.headers["x-request-id"] for response in responses]
    assert [entry["request_id"] for entry in logged[2:8]] == [
        *ids,
        refused.value.response["ResponseMetadata"]["RequestId"],
    ]
    assert len(set(ids)) == len(ids) and ids[-1] == "from-the-proxy"
    assert logged[3]["duration_ms"] >= 990
    assert not [response for response in responses if "tailrace-caller" in response.headers]
    secrets = [ROOT, token, "wrong-secret", key["secret_access_key"], "access_token="]
    assert not [secret for secret in secrets if secret in server.log.read_text()]


@pytest.mark.parametrize("log_format", ["text", "json"])
def test_users_text_cannot_make_a_line_or_a_field(launch, log_format):
    server, basin = start(launch, log_format)
    name = 'a" status=200\n\x1b[2J&basin=b'
    token = issue(server, SCOPE, id=name)
    before = len(server.log.read_text().splitlines())
    basin.append(
        "s", "one", headers=bearer(token) | {"s2-basin": 'b" status=200', "x-request-id": "c status=200"}
    )
    [line] = server.log.read_text().splitlines()[before:]
    assert "\x1b" not in line and "c status" not in line
    if log_format == "json":
        assert [json.loads(line)[field] for field in ["token_id", "basin", "status"]] == [
            name,
            'b" status=200',
            400,
        ]
    else:
        assert r'basin="b\" status=200" status=400' in line
        assert r'token_id="a\" status=200\n\u{1b}[2J&basin=b"' in line


def test_a_client_that_leaves_before_its_answer_is_logged(launch):
    server, basin = start(launch)
    basin.create("s")
    with socket.create_connection(("127.0.0.1", server.port)) as poll:
        head = f"host: localhost\r\ns2-basin: {BASIN}\r\nauthorization: Bearer {ROOT}"
        poll.sendall(f"GET /v1/streams/s/records?wait=60 HTTP/1.1\r\n{head}\r\n\r\n".encode())
        wait_until(lambda: metrics(server)["followers"] == 1, "the poll to wait")
    [entry] = wait_until(lambda: [entry for entry in entries(server) if entry["status"] == 499], "its line")
    assert (entry["operation"], entry["basin"]) == ("read", BASIN)


def test_it_is_off_unless_asked_for(launch):
    server = launch(root_token=ROOT)
    headers = server.http.get("/v1/basins").headers
    assert "list-basins" not in server.log.read_text() and "tailrace-caller" not in headers
