"""Metrics and logs."""

import json
import os

import pytest
from harness.metrics import metrics
from harness.processes import wait_until
from harness.s2 import Basin
from harness.workload import RECORDS, S2_HEADERS, append, create_stream


def test_prometheus_metrics_count_real_calls(launch):
    server = launch()
    create_stream(server)
    for _ in range(7):
        append(server, "one").raise_for_status()
    line = 'tailrace_operations_total{api="s2",operation="append"} 7\n'
    wait_until(lambda: line in server.http.get("/metrics").text, "the counts")
    # Three to set up a new database's format, two creations and seven appends: counting costs no commit.
    assert "tailrace_commits_total 12\n" in server.http.get("/metrics").text


def test_records_are_counted_in_and_out(start_server, platform):
    server = start_server(**{"count_reads_one_in": 1} if platform.startswith("spin") else {})
    create_stream(server)
    batch = {"records": [{"body": "one"}] * 3, "match_seq_num": 0}
    for status in [200, 412]:
        assert server.http.post(RECORDS, json=batch, headers=S2_HEADERS).status_code == status
    server.http.get(RECORDS, params={"seq_num": 1}, headers=S2_HEADERS).raise_for_status()
    names = [f'records_total{{api="s2",direction="{direction}"}}' for direction in ["in", "out"]]
    wait_until(lambda: set(names) <= set(metrics(server)), "the counts")
    assert [metrics(server)[name] for name in names] == [3, 2]


@pytest.mark.parametrize("store", ["tailrace", "tailrace-postgres"])
def test_time_bytes_and_size_follow_the_appends(launch, store):
    server = launch(store)
    create_stream(server)
    before = metrics(server)
    sent = [append(server, os.urandom(100_000).hex()).request.content for _ in range(5)]
    read = server.http.get(RECORDS, params={"seq_num": 0}, headers=S2_HEADERS).content
    grown = {name: value - before.get(name, 0) for name, value in metrics(server).items()}
    assert grown['request_duration_seconds_count{api="s2",operation="append"}'] == 5
    assert grown["sync_duration_seconds_count"] >= 5 and grown["sync_duration_seconds_sum"] > 0
    assert grown["received_bytes_total"] == sum(map(len, sent))
    assert len(read) < grown["sent_bytes_total"] < len(read) + 50_000
    assert grown["database_bytes"] > 400_000


def test_followers_and_refusals_are_counted(launch):
    server = launch(flags=["--max-parked", "1"])
    basin = Basin(server, "counted-basin", create_stream_on_read=True)
    with basin.follow("s"), basin.follow("s") as refused:
        assert (refused.status_code, metrics(server)["followers"]) == (429, 1)
    server.http.get("/health", headers={"padding": "x" * 70_000})
    basin.append("s", "x" * (9 << 20))
    wait_until(lambda: metrics(server)["followers"] == 0, "the follower to go")
    refusals = {
        name.split('"')[1]: n for name, n in metrics(server).items() if name.startswith("refusals") and n
    }
    assert refusals == {"parked": 1, "head_size": 1, "body_size": 1}


def test_callers_cannot_make_labels_up(launch):
    server = launch()
    server.aws("dynamodb").list_tables()
    for n in range(20):
        server.http.post("/", json={}, headers={"x-amz-target": f"DynamoDB_20120810.Made{n}"})
        for path in [f"/made{n}", f"/_tailrace/made{n}", f"/v1/made{n}", f"/v1/basins/made-up-{n}"]:
            server.http.get(path)
    counts = {
        name: n for name, n in metrics(server).items() if name.startswith("request_duration_seconds_count")
    }
    assert {tuple(name.split('"')[1::2]): n for name, n in counts.items()} == {
        ("dynamodb", "ListTables"): 1,
        ("dynamodb", "unknown"): 20,
        ("tailrace", "unknown"): 40,
        ("s2", "unknown"): 20,
        ("s2", "get-basin-config"): 20,
    }


def test_logs_are_structured_and_hold_no_secret(launch):
    server = launch(root_token="root-secret", flags=["--log-format", "json", "--log-level", "debug"])
    create_stream(server)
    key = "c2VjcmV0" * 5 + "AAA="
    server.http.get(RECORDS, headers=S2_HEADERS | {"s2-encryption-key": key})
    server.http.get("/v1/basins", headers={"authorization": "Bearer wrong-secret"})
    scope = {"ops": ["list-basins"]}
    issued = server.http.post("/v1/access-tokens", json={"id": "one", "scope": scope}).json()["access_token"]
    server.stop()

    log = server.log.read_text()
    entries = [json.loads(line) for line in log.splitlines() if line.startswith("{")]
    assert any((entry.get("path"), entry.get("status")) == ("/v1/basins", 401) for entry in entries)
    assert not [secret for secret in ["root-secret", "wrong-secret", key, issued] if secret in log]
