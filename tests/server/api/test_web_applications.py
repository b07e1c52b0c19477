"""What a web application needs of the S2 API: reads from a page, a token for each user, and many streams."""

import json
from datetime import datetime, timedelta, timezone

import httpx
import pytest
from harness.s2 import Basin, bearer, issue, refusal, sse_events, stream_path

ROOT = "root-secret"
DAY_MS = 24 * 60 * 60 * 1000


def scope(basin, *ops):
    return {"basins": {"exact": basin.name}, "streams": {"prefix": "ann/"}, "ops": ops}


def page(server):
    """A client that sends what `EventSource` does, and no more."""
    return httpx.Client(
        base_url=server.url, headers={"accept": "text/event-stream"}, timeout=60, trust_env=False
    )


@pytest.mark.once_per_host
def test_only_a_read_takes_a_token_from_the_query_and_never_the_root_token(secured_server, name):
    basin = Basin(secured_server, name, create_stream_on_append=True)
    basin.append("ann/1", "one").raise_for_status()
    token, records = issue(secured_server, scope(basin, "read", "append")), stream_path("ann/1", "/records")
    query = {"basin": name, "access_token": token, "seq_num": 0, "count": 1}
    with page(secured_server) as client:
        assert '"body":"one"' in client.get(records, params=query).text
        as_root = query | {"access_token": secured_server.token}
        assert refusal(client.get(records, params=as_root)) == (401, "authn")
        assert refusal(client.post(records, params=query, json={"records": [{}]})) == (401, "authn")
        assert refusal(client.get(stream_path("bob/1", "/records"), params=query)) == (
            403,
            "permission_denied",
        )


@pytest.mark.once_per_host
def test_a_page_resumes_across_restarts_and_its_query_is_in_no_log(start_server, platform, name):
    verbose = ["--log-level", "debug", "--access-log"] if platform.startswith("tailrace") else []
    server = start_server(root_token=ROOT, flags=verbose)
    basin = Basin(server, name)
    basin.create("ann/1")
    token = issue(server, scope(basin, "read"))
    query, resume, seen = {"basin": name, "access_token": token}, {}, []
    # It starts at the tail, and is first cut off before it has had any record.
    for wanted, missed in [("ping", ["one", "two"]), ("batch", ["three"]), ("batch", [])]:
        with (
            page(server) as client,
            client.stream("GET", stream_path("ann/1", "/records"), params=query, headers=resume) as response,
        ):
            event = next(event for event in sse_events(response) if event["event"] == wanted)
            resume = {"last-event-id": event["id"]}
            seen += [record["body"] for record in json.loads(event["data"]).get("records", [])]
        if missed:
            server.kill()
            server.start()
            basin.append("ann/1", *missed).raise_for_status()
    assert seen == ["one", "two", "three"]

    with page(server) as client:
        for path in [stream_path("ann/none", "/records"), "/v1/none", "/none", "/_tailrace/streams"]:
            assert client.get(path, params=query).is_client_error
    server.stop()
    logs = [server.log, *server.folder.glob("logs/*")]
    assert not [log for log in logs if token in log.read_text()]


@pytest.mark.once_per_host
def test_a_star_admits_preview_deployments(start_server):
    server = start_server(root_token=ROOT, cors_origins="https://*.example.com")
    for origin, is_admitted in [
        ("https://pr-7.example.com", True),
        ("https://example.com", False),
        ("https://pr-7.example.com.test", False),
        ("http://pr-7.example.com", False),
    ]:
        asks = {"origin": origin, "access-control-request-method": "GET"}
        for response in [
            server.http.options("/v1/basins", headers=asks),
            server.http.get("/v1/basins", headers=asks),
        ]:
            assert response.headers.get("access-control-allow-origin") == (origin if is_admitted else None)


@pytest.mark.once_per_host
def test_a_misspelt_expiry_issues_no_token(secured_server, name):
    body = {"id": name, "scope": {"ops": ["read"]}, "expiresAt": "2099-01-01T00:00:00Z"}
    response = secured_server.http.post("/v1/access-tokens", json=body)
    assert refusal(response) == (400, "bad_json") and "`expiresAt`" in response.text
    assert secured_server.http.get("/v1/access-tokens", params={"prefix": name}).json()["access_tokens"] == []


def test_a_token_is_removed_30_days_after_it_expires(start_server):
    server = start_server(root_token=ROOT, test_clock=True)
    tomorrow = datetime.now(timezone.utc) + timedelta(days=1)
    issue(server, {"ops": ["read"]}, id="brief", expires_at=tomorrow.isoformat())
    issue(server, {"ops": ["read"]}, id="lasting")
    for days, ids in [(30, ["brief", "lasting", "root"]), (1, ["lasting", "root"])]:
        server.advance_clock(days * DAY_MS)
        server.sweep()
        assert [token["id"] for token in server.http.get("/v1/access-tokens").json()["access_tokens"]] == ids


def test_one_call_gives_the_tails_of_a_users_streams(secured_server, name):
    basin = Basin(secured_server, name, create_stream_on_append=True)
    acks = {stream: basin.append(stream, "hello", stream).json() for stream in ["ann/1", "ann/22", "bob/1"]}
    token = issue(secured_server, scope(basin, "list-streams", "check-tail"))
    listed = basin.request("GET", "/_tailrace/streams", bearer(token)).raise_for_status().json()["streams"]
    assert [(stream["name"], stream["tail"], stream["stored_bytes"]) for stream in listed] == [
        ("ann/1", acks["ann/1"]["tail"], 26),
        ("ann/22", acks["ann/22"]["tail"], 27),
    ]
