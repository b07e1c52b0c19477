"""Metrics and logs."""

import json

from harness.processes import wait_until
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
