"""`--max-memory`: past it callers wait or are asked to retry, and nobody can sit on what others need."""

import contextlib
import json
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import h2.connection
import h2.events
import pytest
from harness.processes import wait_until
from harness.workload import BASIN, RECORDS, S2_HEADERS, append, create_stream, read_bodies

LEAST = ["--max-memory", "64MiB"]
MEGABYTE = "x" * 1_000_000


@pytest.fixture
def connect():
    """Opens connections that read nothing unless asked, and closes them after the test."""
    with contextlib.ExitStack() as stack:

        def connect(server, head):
            connection = stack.enter_context(socket.socket())
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            connection.settimeout(60)
            connection.connect(("127.0.0.1", server.port))
            connection.sendall(f"{head}\r\nhost: localhost\r\ns2-basin: {BASIN}\r\n\r\n".encode())
            return connection

        yield connect


def test_a_burst_of_large_batches_is_written_or_asked_to_retry(launch):
    server = launch(flags=LEAST)
    create_stream(server)
    with ThreadPoolExecutor(80) as pool:
        answers = list(pool.map(lambda n: append(server, f"{n:03}{MEGABYTE}"), range(80)))
    assert {answer.status_code for answer in answers} - {429, 503} == {200}
    written = [f"{n:03}" for n, answer in enumerate(answers) if answer.status_code == 200]
    assert sorted(body[:3] for body in read_bodies(server)) == written


def upload_on_one_connection(server, body, count):
    """Sends appends whole over HTTP/2, a piece of each in turn, and gives their statuses.

    httpx cannot do this: its uploads may sleep through the opening of their window.
    """
    client, statuses = h2.connection.H2Connection(), []
    client.initiate_connection()
    head = {":method": "POST", ":scheme": "http", ":authority": "localhost", ":path": RECORDS, **S2_HEADERS}
    head |= {"content-type": "application/json", "content-length": str(len(body))}
    unsent = {2 * n + 1: memoryview(body) for n in range(count)}
    for stream in unsent:
        client.send_headers(stream, list(head.items()))
    with socket.create_connection(("127.0.0.1", server.port), timeout=20) as connection:
        while True:
            while ready := [stream for stream in unsent if client.local_flow_control_window(stream) > 0]:
                for stream in ready:
                    size = min(client.local_flow_control_window(stream), 16_384)
                    rest = unsent.pop(stream)
                    client.send_data(stream, bytes(rest[:size]), end_stream=len(rest) <= size)
                    if len(rest) > size:
                        unsent[stream] = rest[size:]
            connection.sendall(client.data_to_send())
            if not unsent and len(statuses) == count:
                return statuses
            received = connection.recv(65_536)
            assert received, "the server closed the connection"
            for event in client.receive_data(received):
                assert not isinstance(event, h2.events.StreamReset), event
                if isinstance(event, h2.events.ResponseReceived):
                    statuses.append(int(dict(event.headers)[b":status"]))


def test_uploads_that_share_a_connection_do_not_wait_for_each_other(launch):
    server = launch(flags=LEAST)
    create_stream(server)
    statuses = upload_on_one_connection(server, json.dumps({"records": [{"body": MEGABYTE}]}).encode(), 40)
    assert set(statuses) - {429, 503} == {200}
    assert len(read_bodies(server)) == statuses.count(200)


def test_bodies_of_unknown_length_hold_only_what_has_arrived(launch, connect):
    server = launch(flags=LEAST)
    create_stream(server)
    head = f"POST {RECORDS} HTTP/1.1\r\ncontent-type: application/json\r\ntransfer-encoding: chunked"
    for _ in range(16):
        connect(server, head).sendall(b"1\r\n{\r\n")
    # The host first gives such a body a moment to arrive whole.
    time.sleep(0.5)
    append(server, MEGABYTE).raise_for_status()


def test_unfinished_bodies_of_strangers_keep_out_no_caller_with_credentials(launch, connect):
    server = launch(root_token="secret", flags=LEAST)
    create_stream(server)
    tables = server.aws("dynamodb")
    tables.create_table(
        TableName="items",
        KeySchema=[{"AttributeName": "id", "KeyType": "HASH"}],
        AttributeDefinitions=[{"AttributeName": "id", "AttributeType": "S"}],
        BillingMode="PAY_PER_REQUEST",
    )
    # S2 can refuse a stranger by the head alone. A signature covers the body.
    length = "content-length: 8000000"
    for _ in range(10):
        assert connect(server, f"POST {RECORDS} HTTP/1.1\r\n{length}").recv(12) == b"HTTP/1.1 401"
    strangers = []
    for _ in range(10):
        strangers.append(
            connect(server, f"POST / HTTP/1.1\r\nx-amz-target: DynamoDB_20120810.PutItem\r\n{length}")
        )
        strangers[-1].sendall(MEGABYTE.encode())

    append(server, MEGABYTE).raise_for_status()
    tables.put_item(TableName="items", Item={"id": {"S": "a"}, "large": {"S": MEGABYTE[:300_000]}})
    assert any(b"ThrottlingException" in line for line in strangers[0].makefile("rb"))


def test_readers_that_take_nothing_are_cut_off_when_others_need_the_memory(launch, connect):
    server = launch(flags=LEAST)
    create_stream(server)
    for _ in range(12):
        append(server, MEGABYTE).raise_for_status()
    for _ in range(24):
        connect(server, f"GET {RECORDS}?seq_num=0 HTTP/1.1\r\naccept: text/event-stream").recv(12)

    server.http.post("/v1/streams", json={"stream": "another"}, headers=S2_HEADERS).raise_for_status()

    def parked():
        return int(server.http.get("/metrics").text.split("\ntailrace_parked_requests ")[1].split()[0])

    wait_until(lambda: len(read_bodies(server)) == 12 and parked() <= 9, "the stalled readers to be cut off")
    assert append(server, "small").json()["start"]["seq_num"] == 12


def test_a_body_that_says_it_is_too_large_is_refused_before_it_is_sent(launch, connect):
    server = launch()
    create_stream(server)
    head = f"POST {RECORDS} HTTP/1.1\r\ncontent-type: application/json\r\ncontent-length: 9000000000"
    answer = connect(server, head).makefile("rb").read().decode()
    assert answer.startswith("HTTP/1.1 400")
    assert "larger than" in json.loads(answer.partition("\r\n\r\n")[2])["message"]


def test_a_body_of_unknown_length_is_taken_whole_and_counted_once(launch):
    server = launch()
    create_stream(server)
    text = json.dumps({"records": [{"body": MEGABYTE}]}).encode()
    pieces = (text[at : at + 10_000] for at in range(0, len(text), 10_000))
    server.http.post(RECORDS, content=pieces, headers=S2_HEADERS).raise_for_status()
    assert read_bodies(server) == [MEGABYTE]
    appends = 'tailrace_operations_total{api="s2",operation="append"}'
    wait_until(lambda: appends in server.http.get("/metrics").text, "the counts")
    assert f"{appends} 1\n" in server.http.get("/metrics").text
