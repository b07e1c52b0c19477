//! `POST /_tailrace/apply`, which is what `--init-file` calls.

use serde_json::json;

use crate::client::Server;

const APPLY: &str = "POST /_tailrace/apply";

#[test]
fn a_file_is_ensured_again_and_again_whatever_its_line_ends() {
    let server = Server::with_settings(&[]);
    let file = |age: &str| {
        let config = json!({ "retention_policy": age, "delete_on_empty": { "min_age": "5m" } });
        let defaults = json!({ "default_stream_config": { "timestamping": { "mode": "arrival" } } });
        let streams = json!([{ "name": "s", "config": config }, { "name": "t" }]);
        format!(
            "{:#}",
            json!({ "$schema": "x", "basins": [{ "name": "my-basin", "config": defaults, "streams": streams }] })
        )
    };
    for (text, [created, updated, unchanged], retention) in [
        (file("1h"), [3, 0, 0], json!({ "age": 3600 })),
        (format!("\u{feff}{}", file("60m").replace('\n', "\r\n")), [0, 0, 3], json!({ "age": 3600 })),
        (file("infinite"), [0, 1, 2], json!({ "infinite": {} })),
    ] {
        let counts = json!({ "created": created, "updated": updated, "unchanged": unchanged });
        assert_eq!(server.send(APPLY, &[], text).expect(200), counts);
        let expected = json!({
            "storage_class": "express",
            "retention_policy": retention,
            "timestamping": { "mode": "arrival", "uncapped": false },
            "delete_on_empty": { "min_age_secs": 300 },
        });
        assert_eq!(server.get("/streams/s").expect(200), expected);
    }
}

#[test]
fn a_fault_names_its_line_and_nothing_is_applied() {
    let server = Server::with_settings(&[]);
    let stream = |text: &str| format!(r#"{{"name":"basin-02","streams":[{text}]}}"#);
    for (second, reason) in [
        (r#"{"name":"short"}"#.into(), "basin name must be 8 to 48 bytes"),
        (r#"{"name":"basin-01"}"#.into(), "`basin-01` is listed twice"),
        (r#"{"name":"dynamodb-streams"}"#.into(), "read-only"),
        (r#"{"name":"basin-02","location":"mars"}"#.into(), "unknown location `mars`"),
        (r#"{"name":"basin-02","stream":[]}"#.into(), "unknown field `stream`"),
        (r#"{"name":"basin-02",}"#.into(), "trailing comma"),
        (stream(r#"{"name":7}"#), "a name must be a string"),
        (stream(r#"{"name":"s"},{"name":"s"}"#), "`s` is listed twice"),
        (stream(r#"{"name":"s","config":{"retention_policy":"0s"}}"#), "age must be greater than 0"),
        (stream(r#"{"name":"s","config":{"retention_policy":"soon"}}"#), "`soon` is not a duration"),
    ] {
        let answer = server.send(
            APPLY,
            &[],
            format!("{{\"basins\":[\r\n{{\"name\":\"basin-01\"}},\r\n{second}\r\n]}}"),
        );
        let message = String::from_utf8_lossy(answer.0.body());
        assert!(answer.0.status().is_client_error(), "{second}");
        assert!(message.contains(reason) && message.contains("at line 3"), "{second}: {message}");
    }
    assert_eq!(server.get("/basins").expect(200)["basins"], json!([]));
}

#[test]
fn a_file_that_is_not_json_is_told_why() {
    let server = Server::with_settings(&[]);
    let utf16: Vec<u8> = "\u{feff}{}".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (file, cause) in [
        (&b"// basins\n{}"[..], "a comment at line 1"),
        (b"# basins\r\n{}", "a comment at line 1"),
        (b"{\n\"basins\": [] // none\n}", "a comment at line 2"),
        (b"{\"$schema\": \"https://a/#b\",\n\"basins\": [\n/* none */]}", "a comment at line 3"),
        (b"{}\n// the end", "a comment at line 2"),
        (b"basins:\n  - name: my-basin\n", "is YAML"),
        (b"# ours\n\n---\nbasins: []\n", "is YAML"),
        (b"\"basins\": []\n", "is YAML"),
        (b"```json\n{}\n```\n", "Markdown code fence"),
        (b"[[basins]]\nname = \"my-basin\"\n", "is TOML"),
        (b"{\"basins\": [{\"name\": \"my-basin\"},\n]}", "a trailing comma at line 1"),
        (b"{\n'basins': []}", "quotes other than the straight \" at line 2"),
        ("{\n“basins”: []}".as_bytes(), "quotes other than the straight \" at line 2"),
        ("{\n\u{a0}\"basins\": []}".as_bytes(), "a space that is not ASCII at line 2"),
        (b"{\nbasins: []}", "a name without quotes at line 2"),
        (b"{\"basins\": [", "ends early, at line 1"),
        (b"{\n\"$schema\": \"caf\xE9\"}", "not UTF-8 at line 2"),
        (&utf16, "UTF-16"),
        (&utf16[2..], "UTF-16"),
        (b" \r\n", "holds no JSON"),
    ] {
        let answer = server.send(APPLY, &[], file).expect(400);
        assert!(answer["message"].as_str().unwrap().contains(cause), "{}: {answer}", file.escape_ascii());
    }
}
