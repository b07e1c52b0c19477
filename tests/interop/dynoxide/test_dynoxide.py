"""Sends the same seeded requests to Tailrace and to dynoxide, another DynamoDB server, and compares.

Answers must be equal, errors of the same class, and the tables equal after each write. docs/compatibility.md
explains each difference that is allowed. `SEEDS=200` runs more, and `-k` picks one.
"""

import json
import os
import socket
import subprocess

import boto3
import botocore.config
import pytest
from botocore.exceptions import ClientError
from harness.machine import free_port
from harness.processes import program, wait_until
from harness.random_items import Requests
from harness.random_statements import Statements
from harness.tables import create_table, index

from .known_differences import (
    comparable,
    explain,
    explain_statement,
    keys_of_removals,
    removes_from_nothing,
    without_failed_deletes,
)

SEEDS = int(os.environ.get("SEEDS", 8))
REQUESTS = 400


@pytest.fixture(scope="module")
def dynoxide(tmp_path_factory):
    port = free_port()
    command = [program("dynoxide"), "--host", "127.0.0.1", "--port", str(port)]
    process = subprocess.Popen(command, cwd=tmp_path_factory.mktemp("dynoxide"), stdin=subprocess.DEVNULL)

    def is_listening():
        assert process.poll() is None, "dynoxide has stopped"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    try:
        wait_until(is_listening, "dynoxide to start")
        config = botocore.config.Config(retries={"total_max_attempts": 1}, proxies={})
        session = boto3.Session("any", "any", region_name="us-east-1")
        yield session.client("dynamodb", endpoint_url=f"http://127.0.0.1:{port}", config=config)
    finally:
        process.kill()
        process.wait()


def in_order(value):
    """Sorts sets, whose order is not specified."""
    if isinstance(value, dict):
        return {k: sorted(v) if k in ("SS", "NS", "BS") else in_order(v) for k, v in value.items()}
    return [in_order(element) for element in value] if isinstance(value, list) else value


def whole(client, request, page):
    """The items of all of a statement's pages, in an order that is specified. Where pages end is not."""
    items = page.get("Items", [])
    while "NextToken" in page:
        page = client.execute_statement(**request, NextToken=page["NextToken"])
        items += page["Items"]
    if "ORDER BY" not in request["Statement"]:
        items.sort(key=lambda item: json.dumps(in_order(item), sort_keys=True, default=repr))
    return {"Items": items}


def outcome(client, operation, request):
    """What must be equal, and an error's text, which need not be."""
    try:
        answer, text = getattr(client, botocore.xform_name(operation))(**request), ""
        if operation == "ExecuteStatement":
            answer = whole(client, request, answer)
    except ClientError as error:
        failure, text = error.response, str(error)
        reasons = [
            (reason["Code"], in_order(reason.get("Item")))
            for reason in failure.get("CancellationReasons", [])
        ]
        answer = {"Error": failure["Error"]["Code"], "Item": failure.get("Item"), "Reasons": reasons}
    answer.pop("ResponseMetadata", None)
    for response in answer.get("Responses", []):
        text += response.get("Error", {}).pop("Message", "")
    if operation == "Scan":
        answer.get("Items", []).sort(key=lambda item: (item["pk"]["S"], item["sk"]["N"]))
    return in_order(answer), text


def contents(client, table):
    return outcome(client, "Scan", {"TableName": table})[0]["Items"]


def catch_up(dynoxide, ours, table):
    """Makes dynoxide's table like ours, and returns the items that only ours had and that only it had."""
    mine, theirs = contents(ours, table), contents(dynoxide, table)
    missing, extra = [i for i in mine if i not in theirs], [i for i in theirs if i not in mine]
    for item in extra:
        dynoxide.delete_item(TableName=table, Key={"pk": item["pk"], "sk": item["sk"]})
    for item in missing:
        dynoxide.put_item(TableName=table, Item=item)
    return missing, extra


@pytest.mark.once_per_host
@pytest.mark.parametrize("seed", range(SEEDS))
@pytest.mark.parametrize("generator", [Requests, Statements])
def test_dynoxide_gives_the_same_answers(server, dynoxide, name, generator, seed):
    clients, requests = [server.aws("dynamodb"), dynoxide], generator(seed, name)
    indexes = {
        "GlobalSecondaryIndexes": [index("global", "g", "r")],
        "LocalSecondaryIndexes": [index("local", "pk", "r")],
    }
    for client in clients:
        create_table(client, name, {"pk": "S", "sk": "N"}, {"g": "S", "r": "S"}, **indexes)
    successes = known = 0
    for step in range(REQUESTS):
        operation, request = requests.next()
        (ours, our_text), (theirs, their_text) = (outcome(client, operation, request) for client in clients)
        successes += "Error" not in ours
        is_read = operation in ("GetItem", "Query", "Scan") or request.get("Statement", "").startswith(
            "SELECT"
        )
        missing, extra = ([], []) if is_read else catch_up(dynoxide, clients[0], name)
        if ours != theirs and removes_from_nothing(request, contents(clients[0], name), their_text):
            known += 1
            continue
        if explain(request, ours, our_text, theirs) or explain_statement(request, our_text, their_text):
            known += 1
            continue
        if extra and all(item in keys_of_removals(request) for item in extra):
            known += 1
            theirs, extra = {k: v for k, v in theirs.items() if k != "Attributes"}, []
        theirs = without_failed_deletes(request, ours, theirs)
        ours, theirs = (comparable(request, answer) for answer in (ours, theirs))
        context = f"request {step}: {operation} {request}\n{our_text}\n{their_text}"
        assert (ours, missing) == (theirs, extra), context
    assert REQUESTS // 3 < successes < REQUESTS
    assert known < REQUESTS // 8
