//! Appends that go in together: they share a commit, and each has the answer that it would have had alone.

use handler::exchange::{Body, Request};
use handler::steps;
use handler::store::{Range, Store};
use handler::testing::Native;
use serde_json::{Value, json};

const BASIN: (&str, &str) = ("s2-basin", "my-basin");

fn server() -> Native {
    let (server, basin) =
        (Native::default(), json!({ "basin": BASIN.1, "config": { "create_stream_on_append": true } }));
    let request = http::Request::post("/v1/basins").header("content-type", "application/json");
    assert_eq!(server.call(request.body(basin.to_string()).unwrap()).status(), 201);
    server
}

/// Each append is a stream, its `s2-stream-config` and a body. Each answer is a status and a first sequence number.
fn together(server: &Native, appends: &[(&str, &str, &str)]) -> Vec<(u16, Option<u64>)> {
    let request = |(stream, config, _): &(&str, &str, &str)| {
        let headers = [
            BASIN,
            ("content-type", "application/json"),
            ("spin-client-addr", "127.0.0.1:1"),
            ("s2-stream-config", config),
        ];
        let headers =
            headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
        Request::new(
            http::Method::POST,
            "localhost".into(),
            &format!("/v1/streams/{stream}/records"),
            headers,
        )
    };
    let requests: Vec<_> = appends.iter().map(request).collect();
    let mut bodies: Vec<_> = appends.iter().map(|(.., body)| body.as_bytes()).collect();
    let steps = steps::begin_together(
        &server.env(),
        requests.iter().zip(bodies.iter_mut().map(|body| body as &mut dyn Body)),
    );
    let start = |output: &[u8]| serde_json::from_slice::<Value>(output).unwrap()["start"]["seq_num"].as_u64();
    steps.into_iter().map(|step| (step.head.unwrap().status.as_u16(), start(&step.output))).collect()
}

const ONE: &str = r#"{"records":[{"body":"x"}]}"#;

#[test]
fn a_refusal_at_any_stage_leaves_the_others_as_they_were() {
    let answers = together(
        &server(),
        &[
            ("a", "{}", ONE),
            ("a", "{}", "{"),
            ("b", "{}", ONE),
            ("a", "[]", ONE),
            ("a", "{}", r#"{"records":[{}],"match_seq_num":0}"#),
            ("a", "{}", r#"{"records":[{}],"match_seq_num":1}"#),
        ],
    );
    assert_eq!(
        answers,
        [(200, Some(0)), (400, None), (200, Some(0)), (400, None), (412, None), (200, Some(1))]
    );
}

#[test]
fn the_first_to_name_a_new_stream_configures_it_for_the_rest() {
    let (strict, lax) =
        (r#"{"timestamping":{"mode":"client-require"}}"#, r#"{"timestamping":{"mode":"arrival"}}"#);
    let answers =
        together(&server(), &[("a", strict, ONE), ("a", lax, ONE), ("b", lax, ONE), ("b", strict, ONE)]);
    assert_eq!(answers, [(422, None), (422, None), (200, Some(0)), (200, Some(1))]);
}

#[test]
fn a_stream_that_cannot_be_read_fails_only_its_own_appends() {
    let server = server();
    together(&server, &[("damaged", "{}", ONE)]);
    let head = server.store.scan(&Range::prefixed(b"h".into()).first(1)).unwrap().remove(0);
    server.commit(|tx| tx.put(head.key.clone(), vec![1]));
    let answers = together(&server, &[("a", "{}", ONE), ("damaged", "{}", ONE), ("a", "{}", ONE)]);
    assert_eq!(answers, [(200, Some(0)), (500, None), (200, Some(1))]);
}
