//! `/v1/metrics` reports what was really done, in the buckets that it was done in.

use serde_json::{Value, json};

use crate::client::{NOW, SSE, Server, trim};

/// The start of an hour, in epoch seconds.
const T: u64 = NOW / 1000;
const DAY: u64 = 86_400;

/// Each metric's values, by its name.
fn series(server: &Server, path: &str, start: u64, end: u64) -> Value {
    let metrics = server.get(&format!("/metrics{path}&start={start}&end={end}")).expect(200);
    let bodies =
        metrics["values"].as_array().unwrap().iter().flat_map(|metric| metric.as_object().unwrap().values());
    bodies.map(|body| (body["name"].as_str().unwrap(), body["values"].clone())).collect()
}

#[test]
fn each_set_counts_its_own_operations() {
    let server = Server::with_stream(json!({}));
    server.append(&["ab", "cd"]);
    server.call("POST /streams/s/records", json!({ "records": [{}], "match_seq_num": 0 })).expect(412);
    server.seq_nums("seq_num=1");
    server.0.clock.advance(120_000);
    server.call("PATCH /streams/s", json!({ "storage_class": "standard" })).expect(200);
    server.call("POST /streams/s/records", json!({ "records": [trim(9)] })).expect(200);
    server.sweep_after(0);
    server.append(&["ef"]);
    server.send("GET /streams/s/records?seq_num=0&wait=0", &[SSE], "").bytes(200);

    let later = T + 120;
    for (path, expected) in [
        ("/my-basin?set=append-ops", json!({ "express": [[T, 1]], "standard": [[later, 2]] })),
        ("/my-basin?set=append-throughput", json!({ "express": [[T, 20]], "standard": [[later, 32]] })),
        ("/my-basin?set=read-ops", json!({ "unary": [[T, 1]], "streaming": [[later, 1]] })),
        ("/my-basin?set=read-throughput", json!({ "read-throughput": [[T, 10], [later, 10]] })),
        ("/my-basin?set=read-throughput&interval=day", json!({ "read-throughput": [[T / DAY * DAY, 20]] })),
        ("/my-basin?set=basin-ops", json!({ "create-stream": [[T, 1]], "reconfigure-stream": [[later, 1]] })),
        ("/my-basin?set=storage", json!({ "storage": [[T, 10]] })),
        ("/my-basin/s?set=storage", json!({ "storage": [[T, 20], [T + 60, 20], [later, 10]] })),
        ("?set=account-ops", json!({ "create-basin": [[T, 1]] })),
    ] {
        assert_eq!(series(&server, path, T - 600, later), expected, "{path}");
    }
    assert_eq!(series(&server, "/my-basin?set=append-ops", T + 60, T + 119), json!({}));
}

#[test]
fn a_basin_is_active_while_it_has_a_stream() {
    let server = Server::with_stream(json!({}));
    server.call("PUT /basins/no-streams", json!({})).expect(201);
    server.0.clock.advance(600_000);
    server.delete("/streams/s").expect(202);
    server.sweep_after(600_000);
    for (start, end, is_active) in
        [(T - 600, T - 60, false), (T - 60, T, true), (T + 120, T + 180, true), (T + 660, T + 900, false)]
    {
        let names = if is_active { json!(["my-basin"]) } else { json!([]) };
        assert_eq!(series(&server, "?set=active-basins", start, end)["active_basins"], names, "{start}");
    }
}

#[test]
fn a_question_that_has_no_answer_is_refused() {
    let server = Server::with_stream(json!({}));
    for (path, start, end, outcome) in [
        ("?set=account-ops", T - 31 * DAY, T, "200"),
        ("?set=account-ops", T - 31 * DAY - 1, T, "422 invalid"),
        ("?set=account-ops", T, T + 300, "200"),
        ("?set=account-ops", T, T + 301, "422 invalid"),
        ("?set=account-ops", T, T - 1, "422 invalid"),
        ("?set=account-ops", T, 1 << 32, "400 bad_query"),
        ("?set=account-ops&interval=week", T, T, "400 bad_query"),
        ("?set=storage", T, T, "400 bad_query"),
        ("?set=estimated-billable-usage", T, T, "501 not_implemented"),
        ("/my-basin?set=storage&interval=minute", T, T, "422 invalid"),
        ("/my-basin/s?set=storage&interval=hour", T, T, "422 invalid"),
        ("/no-basin?set=storage", T, T, "404 basin_not_found"),
        ("/my-basin/t?set=storage", T, T, "404 stream_not_found"),
    ] {
        assert_eq!(
            server.get(&format!("/metrics{path}&start={start}&end={end}")).outcome(),
            outcome,
            "{path} {start} {end}"
        );
    }
    assert_eq!(
        server.get("/metrics?set=account-ops").expect(422)["message"],
        "start and end params required"
    );
}
