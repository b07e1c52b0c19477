"""Three nodes share one PostgreSQL database, while one of them and then the database are killed."""

import contextlib
import itertools
import threading
from concurrent.futures import Future, ThreadPoolExecutor

import botocore.exceptions
import httpx
import pytest
from harness.postgres import Postgres
from harness.processes import wait_until

BASIN = {"s2-basin": "cluster-basin"}
RECORDS = "/v1/streams/shared/records"
ITEM = {"TableName": "shared", "Key": {"id": {"S": "only"}}}


@pytest.fixture
def database():
    """A server of this test's own, since it is crashed."""
    with Postgres() as database:
        yield database


class Writer:
    """Sends numbered writes to one node, each once, and notes which of them were acknowledged."""

    def __init__(self, name, node, send):
        self.name, self.node, self.send = name, node, send
        self.acknowledged, self.unknown = {}, set()

    def run(self, stop):
        for number in itertools.count():
            if stop.is_set():
                return
            label = f"{self.name}.{number}"
            place = self.send(label)
            if place is None:
                self.unknown.add(label)
                stop.wait(0.05)
            else:
                self.acknowledged[label] = place


def appender(node):
    def append(label):
        with contextlib.suppress(httpx.TransportError):
            answer = node.http.post(RECORDS, headers=BASIN, json={"records": [{"body": label}]})
            if answer.status_code < 500:
                return answer.raise_for_status().json()["start"]["seq_num"]
        return None

    return append


def updater(node):
    client = node.aws("dynamodb")

    def update(label):
        try:
            answer = client.update_item(
                **ITEM,
                UpdateExpression="SET labels = list_append(labels, :label), updates = updates + :one",
                ExpressionAttributeValues={":label": {"L": [{"S": label}]}, ":one": {"N": "1"}},
                ReturnValues="UPDATED_OLD",
            )
        except (botocore.exceptions.ConnectionError, botocore.exceptions.HTTPClientError):
            return None
        except botocore.exceptions.ClientError as error:
            assert error.response["Error"]["Code"] in {"ThrottlingException", "InternalServerError"}
            return None
        return int(answer["Attributes"]["updates"]["N"])

    return update


def read_stream(node):
    tail = node.http.get(f"{RECORDS}/tail", headers=BASIN).raise_for_status().json()["tail"]["seq_num"]
    records = []
    while len(records) < tail:
        answer = node.http.get(RECORDS, headers=BASIN, params={"seq_num": len(records)})
        records += answer.raise_for_status().json()["records"]
    assert [record["seq_num"] for record in records] == list(range(tail))
    return [record["body"] for record in records]


def read_item(node):
    item = node.aws("dynamodb").get_item(**ITEM, ConsistentRead=True)["Item"]
    labels = [label["S"] for label in item["labels"]["L"]]
    assert int(item["updates"]["N"]) == len(labels)
    return labels


def assert_exactly_once(labels, writers):
    places = {label: place for place, label in enumerate(labels)}
    assert len(places) == len(labels), "a write was applied twice"
    acknowledged = {label: place for writer in writers for label, place in writer.acknowledged.items()}
    assert {label: places.get(label) for label in acknowledged} == acknowledged
    assert places.keys() - acknowledged.keys() <= set().union(*(writer.unknown for writer in writers))


# Without Spin the first case is skipped, loudly, and the second still runs.
@pytest.mark.parametrize("third", ["spin-postgres", "tailrace-postgres"])
def test_every_acknowledged_write_is_there_exactly_once(launch, database, third):
    url = database.new_database()
    nodes = [launch(platform, database=url) for platform in (third, "tailrace-postgres", "tailrace-postgres")]
    nodes[0].http.post("/v1/basins", json={"basin": BASIN["s2-basin"]}).raise_for_status()
    nodes[1].http.post("/v1/streams", headers=BASIN, json={"stream": "shared"}).raise_for_status()
    tables = nodes[2].aws("dynamodb")
    tables.create_table(
        TableName="shared",
        KeySchema=[{"AttributeName": "id", "KeyType": "HASH"}],
        AttributeDefinitions=[{"AttributeName": "id", "AttributeType": "S"}],
        BillingMode="PAY_PER_REQUEST",
    )
    tables.put_item(TableName="shared", Item=ITEM["Key"] | {"labels": {"L": []}, "updates": {"N": "0"}})

    appenders = [Writer(f"a{n}", node, appender(node)) for n, node in enumerate(nodes * 2)]
    updaters = [Writer(f"u{n}", node, updater(node)) for n, node in enumerate(nodes)]
    writers, stop = appenders + updaters, threading.Event()
    with ThreadPoolExecutor(len(writers)) as threads:
        running = [threads.submit(writer.run, stop) for writer in writers]

        def each_gets_on(what, but=None):
            goals = [(writer, len(writer.acknowledged) + 10) for writer in writers if writer.node is not but]

            def reached():
                for thread in filter(Future.done, running):
                    thread.result()
                return all(len(writer.acknowledged) >= goal for writer, goal in goals)

            wait_until(reached, f"every writer to get on {what}")

        try:
            each_gets_on("at the start")
            nodes[1].kill()
            each_gets_on("without one node", but=nodes[1])
            nodes[1].start()
            each_gets_on("with that node back")
            failures = [len(writer.unknown) for writer in writers]
            database.crash()
            wait_until(
                lambda: any(len(w.unknown) > before for w, before in zip(writers, failures, strict=True)),
                "a writer to notice that the database is down",
            )
            database.start()
            each_gets_on("with the database back")
        finally:
            stop.set()
    for thread in running:
        thread.result()

    for node in nodes:
        assert_exactly_once(read_stream(node), appenders)
        assert_exactly_once(read_item(node), updaters)


@pytest.mark.parametrize("follower", ["spin-postgres", "tailrace-postgres"])
def test_a_follower_on_one_node_gets_what_is_appended_on_another(launch, postgres, follower):
    url = postgres.new_database()
    follower, writer = launch(follower, database=url), launch("tailrace-postgres", database=url)
    writer.http.post("/v1/basins", json={"basin": BASIN["s2-basin"]}).raise_for_status()
    writer.http.post("/v1/streams", headers=BASIN, json={"stream": "shared"}).raise_for_status()
    headers = BASIN | {"accept": "text/event-stream"}
    with follower.http.stream("GET", RECORDS, headers=headers, params={"seq_num": 0}) as events:
        lines = events.raise_for_status().iter_lines()
        for seq_num in range(5):
            assert appender(writer)(f"record-{seq_num}") == seq_num
            assert f"record-{seq_num}" in next(line for line in lines if '"records"' in line)
