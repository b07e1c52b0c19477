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
