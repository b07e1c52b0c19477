//! Issuing access tokens. `tests/server/api/test_access*.py` try what a token can then reach.

use serde_json::{Value, json};

use crate::client::Server;

fn issue(server: &Server, changes: &Value) -> crate::client::Answer {
    let mut body = json!({ "id": "t", "scope": { "ops": ["list-basins"] } });
    body.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    server.call("POST /access-tokens", body)
}

#[test]
fn a_token_works_until_the_millisecond_that_it_expires_and_its_secret_is_not_stored() {
    let (server, expires_at) = (Server::with_basin(json!({})), "2026-10-23T14:00:01.000000001Z");
    let issued = issue(&server, &json!({ "expires_at": expires_at })).expect(201);
    let secret = issued["access_token"].as_str().unwrap();
    assert!(!String::from_utf8_lossy(&server.stored()).contains(secret));
    assert_eq!(server.get("/access-tokens?prefix=t").names("access_tokens", "expires_at"), [expires_at]);
    for (after_ms, outcome) in [(1000, "200"), (1, "401 authn")] {
        server.0.clock.advance(after_ms);
        assert_eq!(
            server.send("GET /basins", &[("authorization", &format!("Bearer {secret}"))], "").outcome(),
            outcome
        );
    }
}

#[test]
fn a_token_that_makes_no_sense_is_not_issued() {
    let server = Server::with_basin(json!({}));
    issue(&server, &json!({ "id": "taken" })).expect(201);
    for (changes, outcome) in [
        (json!({ "id": "taken" }), "409 resource_already_exists"),
        (json!({ "id": "root" }), "409 resource_already_exists"),
        (json!({ "id": "" }), "400 bad_json"),
        (json!({ "scope": { "ops": ["everything"] } }), "400 bad_json"),
        (json!({ "scope": { "ops": ["read"], "basins": { "exact": "short" } } }), "400 bad_json"),
        (json!({ "scope": { "op_groups": { "stream": { "read": false } } } }), "422 invalid"),
        (json!({ "auto_prefix_streams": true }), "422 invalid"),
        (json!({ "expires_at": "2026-10-23T14:00:00Z" }), "422 invalid"),
        (json!({ "expires_at": "tomorrow" }), "400 bad_json"),
    ] {
        assert_eq!(issue(&server, &changes).outcome(), outcome, "{changes}");
    }
    assert_eq!(server.delete("/access-tokens/root").outcome(), "403 permission_denied");
    assert_eq!(server.get("/access-tokens").names("access_tokens", "id"), ["root", "taken"]);
    assert_eq!(issue(&Server::with_settings(&[]), &json!({})).outcome(), "501 not_implemented");
}

#[test]
fn a_near_miss_is_refused_by_name_and_a_newer_member_is_not() {
    let (server, later) = (Server::with_basin(json!({})), "2030-01-01T00:00:00Z");
    let scope = |member: &str, value: Value| json!({ "scope": { "ops": ["read"], member: value } });
    for (changes, words) in [
        (json!({ "expiresAt": later }), "`expiresAt`; give `expires_at`"),
        (json!({ "exprie_at": later }), "`exprie_at`; give `expires_at`"),
        (json!({ "expiration": later }), "`expiration`; give `expires_at`"),
        (json!({ "expires_in": "1h" }), "`expires_in`; give `expires_at`"),
        (json!({ "ttl": 60 }), "`ttl`; give `expires_at`"),
        (json!({ "autoPrefixStreams": true }), "did you mean `auto_prefix_streams`"),
        (json!({ "auto_prefix": true }), "did you mean `auto_prefix_streams`"),
        (json!({ "streams": { "prefix": "a" } }), "`streams` belongs inside `scope`"),
        (scope("stream", json!({ "prefix": "a" })), "`stream` in `scope`; did you mean `streams`"),
        (scope("opGroups", json!({})), "`opGroups` in `scope`; did you mean `op_groups`"),
        (scope("expires_at", json!(later)), "`expires_at` belongs beside `scope`"),
        (scope("read_only", json!(true)), "`read_only` in `scope`; it takes `basins`, `streams`"),
        (scope("streams", json!({ "prefx": "a" })), "`prefx`"),
        (scope("op_groups", json!({ "streams": {} })), "`streams` in `op_groups`; did you mean `stream`"),
        (
            scope("op_groups", json!({ "basin": { "wirte": true } })),
            "`wirte` in `basin`; did you mean `write`",
        ),
        (scope("op_groups", json!({ "basin": [true, true] })), "`basin` must be an object"),
    ] {
        let message = issue(&server, &changes).expect(400)["message"].clone();
        assert!(message.as_str().unwrap().contains(words), "{changes}: {message}");
    }
    let without_scope = server.call("POST /access-tokens", json!({ "id": "t", "expiresAt": later }));
    assert!(without_scope.text(400).contains("`expiresAt`"));
    issue(&server, &json!({ "description": "ours", "scope": { "ops": ["read"], "regions": null } }))
        .expect(201);
}

const DAY_MS: u64 = 24 * 60 * 60 * 1000;

#[test]
fn a_token_is_removed_30_days_after_it_expires_and_leaves_nothing() {
    let server = Server::with_basin(json!({}));
    let ids = || server.get("/access-tokens").names("access_tokens", "id");
    for id in ["brief", "reissued", "revoked"] {
        issue(&server, &json!({ "id": id, "expires_at": "2026-10-24T14:00:00Z" })).expect(201);
    }
    server.delete("/access-tokens/revoked").expect(204);
    server.delete("/access-tokens/reissued").expect(204);
    issue(&server, &json!({ "id": "reissued" })).expect(201);
    server.sweep_after(31 * DAY_MS - 1);
    assert_eq!(ids(), ["brief", "reissued", "root"]);
    server.sweep_after(1);
    assert_eq!(ids(), ["reissued", "root"]);
    assert!(!String::from_utf8_lossy(&server.stored()).contains("brief"));
    issue(&server, &json!({ "id": "brief" })).expect(201);
}
