//! Reads whose basin and token are in the query. `tests/server/test_event_source.py` has a real browser.

use serde_json::json;

use crate::client::{Answer, BASIN, ROOT, SSE, Server};

fn from_page(server: &Server, line: &str, headers: &[(&str, &str)]) -> Answer {
    server.send(
        line,
        &[&[("s2-basin", "-"), ("authorization", "-")], headers].concat(),
        r#"{"records":[{}]}"#,
    )
}

fn server_and_token() -> (Server, String) {
    let server = Server::with_stream(json!({}));
    let ops = ["read", "append", "check-tail", "list-streams", "delete-stream"];
    let scope = json!({ "basins": { "exact": BASIN }, "streams": { "exact": "s" }, "ops": ops });
    let token = server.issue(json!({ "id": "page", "scope": scope }));
    (server, token)
}

#[test]
fn only_a_read_takes_its_basin_and_an_issued_token_from_the_query() {
    let (server, token) = server_and_token();
    server.append(&["one"]);
    let both = format!("basin={BASIN}&access_token={token}");
    for (line, outcome) in [
        (format!("GET /streams/s/records?seq_num=0&{both}"), "200"),
        (format!("GET /streams/other/records?{both}"), "403 permission_denied"),
        (format!("GET /streams/s/records?basin=other-basin&access_token={token}"), "403 permission_denied"),
        (format!("GET /streams/s/records?basin={BASIN}&access_token={ROOT}"), "401 authn"),
        (format!("GET /streams/s/records?basin={BASIN}&access_token="), "401 authn"),
        (format!("GET /streams/s/records?basin=short&access_token={token}"), "400 bad_query"),
        (format!("GET /streams/s/records?{both}&access_token={token}"), "400 bad_query"),
        (format!("GET /streams/s/records?access_token={token}"), "400 bad_header"),
        (format!("POST /streams/s/records?{both}"), "401 authn"),
        (format!("DELETE /streams/s?{both}"), "401 authn"),
        (format!("GET /streams/s/records/tail?{both}"), "401 authn"),
        (format!("GET /streams?{both}"), "401 authn"),
        (format!("POST /_tailrace/sweep?access_token={ROOT}"), "401 authn"),
    ] {
        let answer = from_page(&server, &line, &[]);
        let body = String::from_utf8_lossy(answer.0.body());
        assert_eq!(answer.outcome(), outcome, "{line}");
        assert!(!body.contains(&token) && !body.contains(ROOT), "{body}");
    }
    let append = server.send(&format!("POST /streams/s/records?{both}"), &[("s2-basin", "-")], "{}");
    assert_eq!((append.outcome(), server.tail()), ("400 bad_header".into(), 1));
}

#[test]
fn headers_come_before_the_query() {
    let (server, token) = server_and_token();
    server.append(&["one"]);
    assert_eq!(server.seq_nums("seq_num=0&basin=x&access_token=wrong"), [0]);
    let line = format!("GET /streams/s/records?seq_num=0&access_token={token}");
    // A proxy may have asked the browser for a password of its own.
    for (authorization, outcome) in [("Bearer wrong", "401 authn"), ("Basic cHJveHk6", "200")] {
        assert_eq!(server.send(&line, &[("authorization", authorization)], "").outcome(), outcome);
    }
}

#[test]
fn a_page_that_was_cut_off_before_its_first_batch_resumes_where_it_began() {
    let (server, token) = server_and_token();
    let line = format!("GET /streams/s/records?wait=1&basin={BASIN}&access_token={token}");
    for (seq_num, id) in ["start", "0,0,0"].into_iter().enumerate() {
        let first = from_page(&server, &line, &[SSE]);
        assert!(first.text(200).starts_with(&format!("event: ping\nid: {id}\ndata: {{")), "{first:?}");
        server.append(&["x"]);
        let again = from_page(&server, &line, &[SSE, ("last-event-id", id)]);
        let ids: Vec<_> = again.text(200).lines().filter(|line| line.starts_with("id:")).collect();
        assert_eq!(ids, [format!("id: {seq_num},1,9")]);
    }
}
