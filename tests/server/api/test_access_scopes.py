"""What an S2 access token can reach and pass on: no escalation, auto-prefix, listings, revocation."""

import itertools
import json
import time
from datetime import datetime, timedelta, timezone

import pytest
import s2_sdk as s2
from harness.s2 import Basin, bearer, issue, refusal, sdk, sse_events

DENIED = (403, "permission_denied")


def in_hours(hours):
    return (datetime.now(timezone.utc) + timedelta(hours=hours)).strftime("%Y-%m-%dT%H:%M:%SZ")


def test_a_token_cannot_issue_more_than_it_has(secured_server, name):
    own = {
        "basins": {"exact": name},
        "streams": {"prefix": "a/"},
        "access_tokens": {"prefix": name},
        "op_groups": {"stream": {"read": True}},
        "ops": ["issue-access-token", "append"],
    }
    expires_at = in_hours(1)
    issuer = bearer(issue(secured_server, own, expires_at=expires_at))

    def ask(changes, **members):
        body = {"id": name, "scope": own | changes} | members
        return secured_server.http.post("/v1/access-tokens", json=body, headers=issuer)

    for wider in [
        {"basins": {"prefix": name}},
        {"basins": {"exact": f"{name}-2"}},
        {"streams": {"prefix": "a"}},
        {"streams": {"exact": "b/x"}},
        {"access_tokens": {"prefix": ""}},
        {"ops": ["trim"]},
        {"op_groups": {"stream": {"write": True}}},
        {"op_groups": {"account": {"read": True}}},
    ]:
        assert refusal(ask(wider)) == DENIED, wider
    assert refusal(ask({}, expires_at=in_hours(2))) == (422, "invalid")

    # What a group gave may be passed on by name, and the expiry is inherited.
    ask({"streams": {"exact": "a/x"}, "op_groups": None, "ops": ["read"]}).raise_for_status()
    [issued] = secured_server.http.get(f"/v1/access-tokens?prefix={name}").json()["access_tokens"]
    assert issued["expires_at"] == expires_at


def test_auto_prefix_keeps_a_tenant_under_its_prefix_and_hides_it(secured_server, name):
    basin = Basin(secured_server, name, create_stream_on_append=True)
    for stream in ["a", "b/s"]:
        basin.append(stream, "not the tenant's").raise_for_status()
    scope = {"basins": {"exact": name}, "streams": {"prefix": "a/"}}
    scope["op_groups"] = dict.fromkeys(["basin", "stream"], {"read": True, "write": True})
    tenant = bearer(issue(secured_server, scope, auto_prefix_streams=True))

    assert basin.request("POST", "/v1/streams", tenant, json={"stream": "made"}).json()["name"] == "made"
    for stream in ["b/s", "../b/s"]:
        basin.append(
            stream, "mine", config={"retention_policy": {"age": 99}}, headers=tenant
        ).raise_for_status()
    assert basin.streams() == ["a", "a/../b/s", "a/b/s", "a/made", "b/s"]
    assert (basin.bodies("a/b/s"), basin.bodies("b/s")) == (["mine"], ["not the tenant's"])
    assert basin.config("a/b/s").json()["retention_policy"] == {"age": 99}

    for query, names in [
        ("", ["../b/s", "b/s", "made"]),
        ("prefix=b", ["b/s"]),
        ("start_after=b/s", ["made"]),
    ]:
        listed = basin.request("GET", f"/v1/streams?{query}", tenant).json()["streams"]
        assert [stream["name"] for stream in listed] == names, query
    assert basin.append("x" * 510, "fits", headers=tenant).status_code == 200
    assert basin.append("x" * 511, "too long with its prefix", headers=tenant).is_client_error


def test_a_listing_is_cut_to_the_scope_before_it_is_paged(secured_server, name):
    names = [f"{name}-{suffix}" for suffix in ["a", "b1", "b2", "c"]]
    home = Basin(secured_server, f"{name}-b3")
    for each in names:
        Basin(secured_server, each)
        home.create(each)
        issue(secured_server, {"ops": ["read"]}, id=each)
    scope = dict.fromkeys(["basins", "streams", "access_tokens"], {"prefix": f"{name}-b"})
    token = issue(secured_server, scope | {"ops": ["list-basins", "list-streams", "list-access-tokens"]})

    for kind, has_more in [("basins", True), ("streams", False), ("access-tokens", False)]:
        page = home.request("GET", f"/v1/{kind}?limit=2", bearer(token)).json()
        listed = [each.get("name") or each["id"] for each in page[kind.replace("-", "_")]]
        assert (listed, page["has_more"]) == (names[1:3], has_more), kind


def test_a_refusal_does_not_tell_what_exists(secured_server, name):
    basin = Basin(secured_server, name, create_stream_on_read=True)
    basin.create("there")
    token = issue(secured_server, {"basins": {"exact": name}, "streams": {"exact": "mine"}, "ops": ["read"]})
    for stream, headers in [("there", {}), ("missing", {}), ("mine", {"s2-basin": "no-such-basin"})]:
        assert refusal(basin.read(stream, bearer(token) | headers)) == DENIED
    assert basin.streams() == ["there"]


@pytest.mark.anyio
async def test_a_session_checks_each_record_against_its_own_operation(secured_server, name):
    basin = Basin(secured_server, name, create_stream_on_append=True)
    records = {
        "append": s2.Record(b"x"),
        "fence": s2.CommandRecord.fence("t"),
        "trim": s2.CommandRecord.trim(0),
    }
    for granted, denied in itertools.permutations(records, 2):
        token = issue(
            secured_server, {"basins": {"exact": name}, "streams": {"prefix": ""}, "ops": [granted]}
        )
        async with sdk(secured_server, token) as client:
            with pytest.raises(s2.S2ServerError) as raised:
                async with client.basin(name).stream(granted + denied).append_session() as session:
                    await (await session.submit(s2.AppendInput([records[granted]])))
                    await (await session.submit(s2.AppendInput([records[granted], records[denied]])))
        assert (raised.value.code, basin.tail(granted + denied)) == ("permission_denied", 1)


def test_expires_in_is_refused_rather_than_ignored(secured_server, name):
    body = {"id": name, "scope": {"ops": ["read"]}, "expires_in": "30d"}
    response = secured_server.http.post("/v1/access-tokens", json=body)
    assert refusal(response) == (400, "bad_json")
    assert "expires_at" in response.json()["message"]


def test_a_body_that_arrives_after_its_token_was_revoked_is_not_written(secured_server, name):
    basin = Basin(secured_server, name)
    basin.create("s")
    scope = {"basins": {"exact": name}, "streams": {"exact": "s"}, "ops": ["append"]}
    headers = bearer(issue(secured_server, scope, id=name)) | {
        "s2-basin": name,
        "content-type": "application/json",
    }

    def body():
        yield b'{"records":'
        # Time for the server to admit the request.
        time.sleep(0.3)
        secured_server.http.delete(f"/v1/access-tokens/{name}").raise_for_status()
        yield b'[{"body":"late"}]}'

    response = secured_server.http.post("/v1/streams/s/records", headers=headers, content=body())
    assert refusal(response) == (401, "authn")
    basin.append("s", "by the owner").raise_for_status()
    assert basin.bodies("s") == ["by the owner"]


@pytest.mark.anyio
async def test_revoking_a_token_ends_its_open_sessions(secured_server, name):
    basin = Basin(secured_server, name)
    basin.create("s")
    scope = {"basins": {"exact": name}, "streams": {"exact": "s"}, "ops": ["read", "append"]}
    token = issue(secured_server, scope, id=name)

    async with sdk(secured_server, token) as client:
        writer = client.basin(name).stream("s").append_session()
        await (await writer.submit(s2.AppendInput([s2.Record(b"before")])))
        with basin.follow("s", bearer(token)) as response:
            events = sse_events(response)
            assert next(events)["event"] == "ping"
            secured_server.http.delete(f"/v1/access-tokens/{name}").raise_for_status()
            basin.append("s", "by the owner").raise_for_status()
            ending = next(event for event in events if event["event"] != "ping")
        assert (ending["event"], json.loads(ending["data"]).get("code")) == ("error", "authn")

        for outcome in [await writer.submit(s2.AppendInput([s2.Record(b"after")])), writer.close()]:
            with pytest.raises(s2.S2ServerError) as raised:
                await outcome
            assert raised.value.code == "authn"
    assert basin.bodies("s") == ["before", "by the owner"]
