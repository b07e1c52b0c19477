//! Time to live: which items the sweep removes, and the records that it leaves.

use serde_json::{Value, json};

use crate::client::*;

fn ttl(enabled: bool, attribute: &str) -> Value {
    json!({"TimeToLiveSpecification": {"Enabled": enabled, "AttributeName": attribute}})
}

fn server() -> Server {
    let server =
        Server::with_table("pk:S", json!({"GlobalSecondaryIndexes": [index("global", "pk", "ALL")]}));
    server.ok("UpdateTimeToLive", ttl(true, "exp"));
    server
}

fn left(server: &Server) -> Value {
    let items = sorted(server.all("Scan", json!({"ProjectionExpression": "pk"})));
    assert_eq!(
        sorted(server.all("Scan", json!({"ProjectionExpression": "pk", "IndexName": "global"}))),
        items
    );
    pluck(&items, "pk")
}

#[test]
fn an_item_goes_at_its_time_with_the_identity_of_the_service() {
    let (server, item) = (server(), json!({"pk": "ttl-1", "exp": NOW_SECS + 11}));
    server.put(item.clone());
    server.pass(10_999);
    assert_eq!(left(&server), json!(["ttl-1"]));
    server.pass(1);
    assert_eq!((left(&server), server.events()), (json!([]), json!(["INSERT", "REMOVE"])));
    let record = &server.records()[1];
    assert_eq!(record["userIdentity"], json!({"PrincipalId": "dynamodb.amazonaws.com", "Type": "Service"}));
    assert_eq!((&record["dynamodb"]["OldImage"], &record["dynamodb"]["SizeBytes"]), (&item, &json!(23)));
}

#[test]
fn only_a_number_of_seconds_less_than_five_years_past_expires() {
    const YEAR_SECS: u64 = 365 * 24 * 60 * 60;
    for (expiry, goes) in [
        (json!(NOW_SECS - 4 * YEAR_SECS), true),
        (json!({"N": format!("{}.5", NOW_SECS - 1)}), true),
        (json!(NOW_SECS - 6 * YEAR_SECS), false),
        (json!(NOW_SECS * 1000), false),
        (json!(-1), false),
        (json!({"N": "1e125"}), false),
        (json!(NOW_SECS.to_string()), false),
        (json!({"NS": [NOW_SECS.to_string()]}), false),
    ] {
        let server = server();
        server.put(json!({"pk": "a", "exp": expiry}));
        server.pass(1000);
        assert_eq!(left(&server) == json!([]), goes, "{expiry}");
    }
}

#[test]
fn the_latest_write_decides_when_an_item_goes() {
    let server = server();
    for (key, later) in
        [("kept", Value::Null), ("later", json!(NOW_SECS + 20)), ("sooner", json!(NOW_SECS + 5))]
    {
        server.put(json!({"pk": key, "exp": NOW_SECS + 10}));
        server.put(json!({"pk": key, "exp": later}));
    }
    for (wait_ms, expected) in
        [(5000, json!(["kept", "later"])), (5000, json!(["kept", "later"])), (10_000, json!(["kept"]))]
    {
        server.pass(wait_ms);
        assert_eq!(left(&server), expected);
    }
}

#[test]
fn enabling_reaches_older_items_and_disabling_spares_them() {
    let server = server();
    (0..300).for_each(|key| {
        server.put(json!({"pk": key.to_string(), "exp": NOW_SECS + 1, "other": NOW_SECS + 9}))
    });
    server.refuses("UpdateTimeToLive", ttl(true, "exp"), "TimeToLive is already enabled");
    server.refuses("UpdateTimeToLive", ttl(true, "other"), "active on a different AttributeName");
    assert_eq!(server.ok("UpdateTimeToLive", ttl(false, "exp")), ttl(false, "exp"));
    server.refuses("UpdateTimeToLive", ttl(false, "exp"), "TimeToLive is already disabled");
    let described = || server.ok("DescribeTimeToLive", json!({}))["TimeToLiveDescription"].take();
    assert_eq!(described(), json!({"TimeToLiveStatus": "DISABLED"}));

    server.ok("UpdateTimeToLive", ttl(true, "other"));
    assert_eq!(described(), json!({"TimeToLiveStatus": "ENABLED", "AttributeName": "other"}));
    server.pass(8000);
    assert_eq!(server.describe()["ItemCount"], 300);
    server.pass(1000);
    assert_eq!((left(&server), server.records().len()), (json!([]), 600));
}

#[test]
fn a_slice_of_the_sweep_ends_with_a_large_item() {
    let server = server();
    server.sweep();
    (0..3).for_each(|key| {
        server.put(json!({"pk": key.to_string(), "exp": NOW_SECS, "v": "\0".repeat(100_000)}))
    });
    server.sweep_once();
    assert_eq!(server.describe()["ItemCount"], 2);
    server.sweep();
    assert_eq!((left(&server), server.records().len(), server.stored()[1]), (json!([]), 6, 0));
}
