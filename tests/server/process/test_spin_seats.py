"""Under Spin, requests that wait leave room in its pool for those that do not."""

import contextlib
import http.client
import socket
import time

import pytest
from harness.processes import wait_until
from harness.s2 import refusal
from harness.workload import BASIN, RECORDS, S2_HEADERS, append, create_stream

FOLLOW = f"GET {RECORDS}?seq_num=0 HTTP/1.1\r\naccept: text/event-stream\r\n"
APPEND_SESSION = f"POST {RECORDS} HTTP/1.1\r\ncontent-type: s2s/proto\r\ntransfer-encoding: chunked\r\n"


@pytest.fixture
def begin():
    """Starts a request, which stays open until the test ends, and gives its response."""
    with contextlib.ExitStack() as stack:

        def begin(server, head):
            connection = stack.enter_context(socket.create_connection(("127.0.0.1", server.port), timeout=60))
            connection.sendall(f"{head}host: localhost\r\ns2-basin: {BASIN}\r\n\r\n".encode())
            response = stack.enter_context(http.client.HTTPResponse(connection))
            response.begin()
            return response

        yield begin


def long_poll(server, seq_num, headers=None):
    params = {"seq_num": seq_num, "wait": 1}
    return server.http.get(RECORDS, params=params, headers=S2_HEADERS | (headers or {}))


def test_more_followers_than_spin_has_instances_leave_room_for_the_rest(launch, begin):
    server = launch("spin")
    create_stream(server)
    followers = [begin(server, FOLLOW) for _ in range(520)]
    assert [follower.status for follower in followers] == [200] * 350 + [429] * 170
    assert [begin(server, APPEND_SESSION).status for _ in range(55)] == [200] * 50 + [429] * 5
    assert server.http.get("/health").status_code == 200
    append(server, "gets-through").raise_for_status()
    for follower in followers[:350]:
        assert any(b"gets-through" in line for line in follower)


@pytest.mark.parametrize("store", ["spin", "spin-postgres"])
def test_a_seat_is_held_while_its_request_lasts_and_a_crash_frees_it(launch, begin, store):
    origin = "https://app.example"
    server = launch(store, max_parked=1, cors_origins=origin)
    create_stream(server)
    append(server, "one").raise_for_status()
    assert long_poll(server, 1).json()["records"] == []
    wait_until(lambda: begin(server, FOLLOW).status == 200, "the long poll's seat", timeout_secs=5)

    # This is longer than a seat lasts by itself.
    time.sleep(22)
    refused = long_poll(server, 1, {"origin": origin})
    assert refusal(refused) == (429, "rate_limited")
    assert refused.headers["access-control-allow-origin"] == origin
    assert long_poll(server, 0).json()["records"][0]["body"] == "one"

    server.kill()
    server.start()
    wait_until(lambda: long_poll(server, 1).status_code == 200, "the seat to lapse", timeout_secs=30)
