//! An empty stream is deleted as soon as it is old enough, and never sooner.

use serde_json::{Value, json};

use crate::client::{NOW, Server, fence, trim};

/// A request, and the second at which it is made.
type Step = (u64, &'static str, Value);

fn append(at_secs: u64, record: Value) -> Step {
    (at_secs, "POST /streams/s/records", json!({ "records": [record] }))
}

fn retain(at_secs: u64, policy: Value) -> Step {
    (at_secs, "PATCH /streams/s", json!({ "retention_policy": policy }))
}

fn min_age(at_secs: u64, secs: u64) -> Step {
    (at_secs, "PATCH /streams/s", json!({ "delete_on_empty": { "min_age_secs": secs } }))
}

fn exists_at(server: &Server, at_ms: u64) -> bool {
    server.0.clock.set(NOW + at_ms);
    server.sweep_after(0);
    server.get("/streams").names("streams", "name") == ["s"]
}

#[test]
fn a_stream_goes_at_the_first_moment_that_it_is_both_empty_and_old_enough() {
    let config = json!({ "retention_policy": { "age": 100 }, "delete_on_empty": { "min_age_secs": 60 } });
    let (data, forever, age) = (json!({}), json!({ "infinite": {} }), |secs: u64| json!({ "age": secs }));
    let write = |at_secs| append(at_secs, data.clone());
    let refused = (50, "POST /streams/s/records", json!({ "records": [{}], "match_seq_num": 7 }));
    let replace = |config: Value| vec![(30, "DELETE /streams/s", json!({})), (40, "PUT /streams/s", config)];
    for (case, steps, goes_at_secs) in [
        ("never written", vec![], Some(60)),
        ("only read", vec![(50, "GET /streams/s/records?count=0", json!({}))], Some(60)),
        ("an append was refused", vec![refused], Some(60)),
        ("its record expires", vec![write(10)], Some(110)),
        ("written again", vec![write(10), write(109)], Some(209)),
        ("empty before it is old enough", vec![retain(0, age(1)), write(10)], Some(70)),
        ("a command is a record", vec![append(10, fence("t"))], Some(110)),
        ("the oldest record lives longest", vec![write(10), retain(10, age(1)), write(20)], Some(110)),
        (
            "a middle record lives longest",
            vec![write(0), retain(0, age(500)), write(0), retain(0, age(1)), write(0)],
            Some(500),
        ),
        ("kept for good", vec![retain(0, forever.clone()), write(10), retain(20, age(1))], None),
        ("trimmed to nothing", vec![retain(0, forever.clone()), write(10), append(200, trim(2))], Some(260)),
        ("a trim leaves itself", vec![retain(0, forever), write(10), append(200, trim(1))], None),
        ("turned off", vec![min_age(59, 0)], None),
        ("turned off and on", vec![min_age(1, 0), min_age(70, 80)], Some(80)),
        ("made longer", vec![min_age(59, 90)], Some(90)),
        ("made shorter", vec![min_age(1, 5)], Some(5)),
        ("made endless", vec![min_age(1, u64::MAX)], None),
        ("replaced by its like", replace(config.clone()), Some(100)),
        ("replaced by one that stays", replace(json!({})), None),
    ] {
        let server = Server::with_stream(config.clone());
        for (at_secs, line, body) in steps {
            assert!(
                exists_at(&server, at_secs * 1000) || line.starts_with("PUT"),
                "{case}: gone before {line}"
            );
            assert!(matches!(server.call(line, body).status(), 200..300 | 412), "{case}: {line}");
        }
        let goes_at_ms = goes_at_secs.map_or(1 << 40, |secs| secs * 1000);
        assert!(exists_at(&server, goes_at_ms - 1), "{case}: early");
        assert_eq!(exists_at(&server, goes_at_ms), goes_at_secs.is_none(), "{case}");
    }
}

#[test]
fn a_check_that_is_overdue_goes_by_what_has_happened_since() {
    for (line, body) in [append(0, json!({})), min_age(0, 0)].map(|(_, line, body)| (line, body)) {
        let server = Server::with_stream(json!({ "delete_on_empty": { "min_age_secs": 60 } }));
        server.0.clock.advance(600_000);
        server.call(line, body).expect(200);
        assert!(exists_at(&server, 900_000), "{line}");
    }
}
