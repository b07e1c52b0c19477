"""The S2 API over plain HTTP/1.1, as curl or a browser sees it, and what happens as time passes."""

import asyncio
import base64
import contextlib
import http.client
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import s2_sdk as s2
from harness.processes import wait_until
from harness.s2 import Basin, refusal, sdk, sse_events, stream_path

MINUTE_MS = 60_000
AUTO_CREATE = {"create_stream_on_append": True, "create_stream_on_read": True}
ZERO_AGE = {"s2-stream-config": '{"retention_policy":{"age":0}}'}


@pytest.fixture
def basin(server, name):
    return Basin(server, name, **AUTO_CREATE)


@pytest.fixture
def tuned_basin(tuned_server, name):
    """It creates no stream on a read, so that reading cannot bring a deleted one back."""
    return Basin(tuned_server, name, create_stream_on_append=True)


@pytest.mark.parametrize(
    "method, headers",
    [
        ("POST", {"content-type": "application/json"}),
        ("POST", {"content-type": "application/protobuf"}),
        ("POST", {"content-type": "s2s/proto"}),
        ("GET", {}),
        ("GET", {"accept": "application/protobuf"}),
        ("GET", {"accept": "text/event-stream"}),
        ("GET", {"content-type": "s2s/proto"}),
    ],
    ids=str,
)
def test_a_zero_age_in_the_header_gets_the_exact_error_and_creates_nothing(basin, method, headers):
    body = b'{"records":[{}]}' if method == "POST" else None
    response = basin.request(method, stream_path("s", "/records"), headers | ZERO_AGE, content=body)
    assert (response.status_code, response.headers["content-type"]) == (400, "application/json")
    assert response.text == (
        '{"code":"bad_header",'
        '"message":"Invalid header `s2-stream-config`: age must be greater than 0 seconds"}'
    )
    assert basin.streams() == []


def test_the_header_is_checked_before_anything_is_looked_up(basin):
    basin.create("exists")
    for value in ["", "null", "{", "[1]", '{"timestamping":{"mode":"soon"}}', '{"retention_policy":3}']:
        for target in [{}, {"s2-basin": "no-such-basin"}]:
            response = basin.append("exists", "x", headers=target | {"s2-stream-config": value})
            assert refusal(response) == (400, "bad_header"), value
            assert response.json()["message"].startswith("Invalid header `s2-stream-config`: invalid JSON: ")
    assert basin.tail("exists") == 0


def test_the_header_governs_the_append_that_creates_and_outlasts_its_failure(basin):
    response = basin.append("s", "x", config={"timestamping": {"mode": "client-require"}})
    assert refusal(response) == (422, "invalid")
    assert basin.config("s").json()["timestamping"] == {"mode": "client-require", "uncapped": False}

    assert refusal(basin.append("no-records", config={})) == (422, "invalid")
    assert basin.streams() == ["s"]


def test_racing_creators_all_succeed_and_one_config_wins_whole(basin):
    racers = range(1, 13)
    line = threading.Barrier(len(racers))

    def race(stream, n):
        config = {"retention_policy": {"age": 1000 + n}, "delete_on_empty": {"min_age_secs": 2000 + n}}
        line.wait()
        return basin.append(stream, str(n), config=config).raise_for_status().json()["start"]["seq_num"]

    with ThreadPoolExecutor(len(racers)) as pool:
        for stream in "abc":
            places = list(pool.map(race, [stream] * len(racers), racers))
            assert basin.bodies(stream) == [str(n) for _, n in sorted(zip(places, racers, strict=True))]
            config = basin.config(stream).json()
            winner = config["retention_policy"]["age"] - 1000
            assert winner in racers
            assert config["delete_on_empty"] == {"min_age_secs": 2000 + winner}


def test_a_connection_outlasts_a_refusal_that_came_before_the_body(server):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", server.port, timeout=60)) as connection:
        # Unlike httpx, this client does not reconnect when it finds the connection closed.
        for size in [1, 2**20, 1]:
            connection.request("POST", stream_path("s", "/records"), b" " * size, ZERO_AGE)
            response = connection.getresponse()
            assert (response.status, json.load(response)["code"]) == (400, "bad_header")


def test_sse_pings_at_the_tail_and_then_pushes_each_append(basin):
    with basin.follow("s", {"s2-format": "base64"}) as response:
        assert response.headers["content-type"] == "text/event-stream"
        assert "content-encoding" not in response.headers
        events = sse_events(response)
        ping = next(events)
        assert (ping["event"], json.loads(ping["data"])["tail"]) == ("ping", {"seq_num": 0, "timestamp": 0})
        for n in range(2):
            ack = basin.append("s", "a\nb").json()
            event = next(event for event in events if event["event"] != "ping")
            assert (event["event"], event["id"]) == ("batch", f"{n},{n + 1},{11 * (n + 1)}")
            record = ack["start"] | {"body": base64.b64encode(b"a\nb").decode()}
            assert json.loads(event["data"]) == {"records": [record], "tail": ack["tail"]}


def test_last_event_id_resumes_with_what_is_left_of_the_limits(basin):
    def resume(last_id):
        with basin.follow("s", {"last-event-id": last_id} if last_id else {}, seq_num=0, count=5) as response:
            *batches, done = sse_events(response)
        assert done == {"data": "[DONE]"}
        bodies = [record["body"] for batch in batches for record in json.loads(batch["data"])["records"]]
        return "".join(bodies), batches[-1]["id"] if batches else None

    basin.append("s", *"ab")
    assert resume(None) == ("ab", "1,2,18")
    basin.append("s", *"cdefg")
    assert resume("1,2,18") == ("cde", "4,5,45")
    assert resume("4,5,45") == ("", None)
    malformed = {"accept": "text/event-stream", "last-event-id": "1,2"}
    assert refusal(basin.read("s", malformed)) == (400, "bad_header")


def test_a_long_poll_returns_the_first_batch_to_arrive_or_nothing(basin):
    with ThreadPoolExecutor(1) as pool:
        poll = pool.submit(basin.read, "s", seq_num=0, wait=50)
        # The poll creates the stream, so it has begun once that is listed.
        wait_until(basin.streams, "the poll to begin")
        assert not poll.done()
        basin.append("s", "late")
        assert [record["body"] for record in poll.result().json()["records"]] == ["late"]
    expired = basin.read("s", seq_num=1, wait=1)
    assert (expired.status_code, expired.json()["records"]) == (200, [])
    assert basin.read("s", seq_num=2, wait=1).status_code == 416


def test_the_time_cap_cuts_a_long_poll_short_and_ends_sse_with_a_retryable_error(tuned_basin):
    tuned_basin.create("s")
    # Without the cap, the client would give up before the wait is over.
    poll = tuned_basin.request("GET", stream_path("s", "/records?wait=60"), timeout=30)
    assert (poll.status_code, poll.json()["records"]) == (200, [])
    with tuned_basin.follow("s") as response:
        first, *_, last = sse_events(response)
    assert (first["event"], last["event"]) == ("ping", "error")
    assert json.loads(last["data"])["code"] == "server_draining"


@pytest.mark.anyio
async def test_sdk_sessions_outlive_the_time_cap_with_each_record_once(tuned_server, tuned_basin):
    tuned_basin.create("s")
    sent = [b"%d" % n for n in range(90)]

    async def write(stream):
        async with stream.append_session() as session:
            # Sessions end every 1.5 s, and these bursts fall between. The SDK can drop a batch that it is
            # given just as its session ends, before it has sent it.
            for first, pause_secs in [(0, 2.25), (30, 1.5), (60, 0)]:
                for body in sent[first : first + 30]:
                    await session.submit(s2.AppendInput([s2.Record(body)]))
                await asyncio.sleep(pause_secs)

    async def read(stream):
        seen = []
        async with stream.read_session(start=s2.SeqNum(0)) as session:
            while len(seen) < len(sent):
                seen += [record.body for record in (await anext(session)).records]
        return seen

    async with sdk(tuned_server) as client, asyncio.timeout(60):
        stream = client.basin(tuned_basin.name).stream("s")
        _, seen = await asyncio.gather(write(stream), read(stream))
    assert seen == sent
    assert tuned_basin.tail("s") == len(sent)


def test_records_expire_under_the_retention_that_they_were_written_with(tuned_server, tuned_basin):
    basin = tuned_basin
    basin.append("s", "an hour", config={"retention_policy": {"age": 3600}})
    basin.request("PATCH", stream_path("s"), json={"retention_policy": {"age": 600}}).raise_for_status()
    basin.append("s", "ten minutes")
    for minutes, left in [(8, ["an hour", "ten minutes"]), (2, ["an hour"]), (48, ["an hour"]), (2, [])]:
        tuned_server.advance_clock(minutes * MINUTE_MS)
        assert basin.bodies("s") == left
    assert basin.append("s", "next").json()["start"]["seq_num"] == 2


EPHEMERAL = {"retention_policy": {"age": 3600}, "delete_on_empty": {"min_age_secs": 300}}


def test_an_emptied_stream_is_deleted_with_no_call_of_the_sweep(tuned_server, tuned_basin):
    basin = tuned_basin
    basin.append("expires", "x", config=EPHEMERAL)
    basin.append("stays", "x", config={"retention_policy": {"age": 3600}})
    basin.create("unwritten", **EPHEMERAL)

    tuned_server.advance_clock(5 * MINUTE_MS)
    wait_until(lambda: basin.streams() == ["expires", "stays"], "the unwritten stream to go")
    tuned_server.advance_clock(55 * MINUTE_MS)
    wait_until(lambda: basin.streams() == ["stays"], "the expired stream to go")
    assert refusal(basin.read("expires", seq_num=0)) == (404, "stream_not_found")

    # The name is free, and its next stream starts from nothing.
    assert basin.append("expires", "again", config={}).json()["start"]["seq_num"] == 0
    assert basin.config("expires").json()["delete_on_empty"] == {"min_age_secs": 0}


def test_delete_on_empty_is_never_early_and_spares_a_newer_stream(tuned_server, tuned_basin):
    basin = tuned_basin
    for stream in ["written-late", "turned-off", "replaced"]:
        basin.create(stream, **EPHEMERAL)
    tuned_server.advance_clock(3 * MINUTE_MS)
    tuned_server.sweep()
    basin.append("written-late", "x").raise_for_status()
    basin.request("PATCH", stream_path("turned-off"), json={"delete_on_empty": None}).raise_for_status()
    basin.request("DELETE", stream_path("replaced")).raise_for_status()
    tuned_server.sweep()
    basin.create("replaced")

    tuned_server.advance_clock(58 * MINUTE_MS)
    tuned_server.sweep()
    assert basin.streams() == ["replaced", "turned-off", "written-late"]
    assert basin.bodies("written-late") == ["x"]


def test_a_bare_slash_in_a_streams_name_is_explained(server):
    response = server.http.get("/v1/streams/user/answer/records", headers={"s2-basin": "my-basin"})
    assert response.status_code == 404
    assert "write / as %2F" in response.json()["message"]
