"""Past a limit the answer is a clear error, and the server carries on."""

import socket
import time

import httpx
import pytest
from botocore.exceptions import ClientError
from harness.processes import wait_until
from harness.workload import BASIN, RECORDS, S2_HEADERS, append, create_stream

FOLLOW = (
    f"GET {RECORDS}?seq_num=0 HTTP/1.1\r\nhost: localhost\r\ns2-basin: {BASIN}\r\naccept: text/event-stream"
)


def send(server, head):
    """Sends a request's head on a connection of its own, and returns that with the status of the answer."""
    connection = socket.create_connection(("127.0.0.1", server.port), timeout=30)
    connection.sendall(f"{head}\r\n\r\n".encode())
    return connection, int(connection.recv(12).split()[1])


def list_basins(server):
    """On a connection of its own."""
    return httpx.get(f"{server.url}/v1/basins", trust_env=False)


@pytest.mark.parametrize("flag", ["--max-connections", "--max-parked"])
def test_followers_past_a_limit_are_asked_to_retry_and_leave_room_for_everyone_else(launch, flag):
    server = launch(flags=[flag, "12"])
    create_stream(server)
    followers = []
    while (answer := send(server, FOLLOW))[1] == 200:
        followers.append(answer[0])
        assert len(followers) <= 12
    answer[0].close()
    assert answer[1] == 429 and len(followers) >= 9

    assert list_basins(server).status_code == 200
    append(server, "room").raise_for_status()
    for follower in followers:
        assert any(b"room" in line for line in follower.makefile("rb"))
        follower.close()
    wait_until(lambda: send(server, FOLLOW)[1] == 200, "a place")


def test_a_full_server_asks_clients_to_retry_until_one_leaves(launch):
    server = launch(flags=["--max-connections", "4"])
    others = []
    while (answer := send(server, "GET /health HTTP/1.1\r\nhost: localhost"))[1] == 200:
        others.append(answer[0])
        assert len(others) <= 4
    answer[0].close()
    assert answer[1] == 429

    def is_throttled():
        try:
            server.aws("dynamodb").list_tables()
        except ClientError as error:
            return error.response["Error"]["Code"] == "ThrottlingException"
        # A connection that had ended was still counted a moment ago, so there is room for one more.
        others.append(send(server, FOLLOW)[0])

    wait_until(is_throttled, "a DynamoDB call to be throttled")
    assert list_basins(server).json()["code"] == "rate_limited"
    for other in others:
        other.close()
    wait_until(lambda: list_basins(server).status_code == 200, "room")


def test_too_few_open_files_are_named_at_start_and_followers_do_not_use_them_all(launch):
    server = launch(prefix=["sh", "-c", 'ulimit -Sn 100 && ulimit -Hn 400 && exec "$@"', "sh"])
    assert "the limit on open files is 400, which leaves room for 200 connections" in server.log.read_text()
    create_stream(server)
    answers = [send(server, FOLLOW) for _ in range(160)]
    assert [status for _, status in answers] == [200] * 150 + [429] * 10
    assert list_basins(server).status_code == 200


def test_an_idle_connection_is_closed_but_a_quiet_follower_is_kept(launch):
    server = launch(flags=["--idle-secs", "1"])
    create_stream(server)
    follower, _ = send(server, FOLLOW)
    with follower, socket.create_connection(("127.0.0.1", server.port), timeout=30) as idle:
        idle.sendall(b"GET /health HTTP/1.1\r\nhost: loc")
        assert idle.recv(1) == b""
        append(server, "still there").raise_for_status()
        assert any(b"still there" in line for line in follower.makefile("rb"))


def test_oversized_heads_and_bodies_are_refused(launch):
    server = launch()
    create_stream(server)
    assert server.http.get("/v1/basins", headers={"padding": "x" * 70_000}).status_code == 431

    response = server.http.post(RECORDS, content=b" " * (9 << 20), headers=S2_HEADERS)
    assert (response.status_code, response.json()["code"]) == (400, "bad_json")
    assert append(server, "small").json()["start"]["seq_num"] == 0


def test_a_reader_that_takes_nothing_delays_nobody_and_holds_little(launch):
    server = launch()
    create_stream(server)
    stalled, _ = send(server, FOLLOW)
    with stalled:
        for _ in range(200):
            append(server, "x" * 1_000_000).raise_for_status()
        metrics = dict(
            line.split() for line in server.http.get("/metrics").text.splitlines() if line[0] != "#"
        )
    assert int(metrics["tailrace_requests"]) >= 1
    assert int(metrics["tailrace_instance_memory_bytes"]) < 64 << 20


def test_the_start_of_http2_is_recognised_however_it_is_split(launch):
    with socket.create_connection(("127.0.0.1", launch().port), timeout=30) as connection:
        connection.sendall(b"P")
        time.sleep(0.2)
        connection.sendall(b"RI * HTTP/2.0\r\n\r\nSM\r\n\r\n")
        settings_frame = 4
        assert connection.recv(9)[3] == settings_frame
