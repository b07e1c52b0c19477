//! Streams whose records are sealed under a key that the client brings.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::json;

use crate::client::{Answer, SESSION, SSE, Server, fence};
use crate::wire::{self, ReadBatch};

const APPEND: &str = "POST /streams/s/records";
const READ: &str = "GET /streams/s/records?seq_num=0&wait=0";
const KEY: &str = "s2-encryption-key";
const RECORD: &str =
    r#"{"records":[{"timestamp":1,"headers":[["secret-name","secret-value"]],"body":"secret-body"}]}"#;

fn each_cipher() -> [(&'static str, Server); 2] {
    ["aegis-256", "aes-256-gcm"].map(|cipher| {
        let server = Server::with_basin(json!({ "stream_cipher": cipher }));
        assert_eq!(server.call("PUT /streams/s", json!({})).expect(201)["cipher"], cipher);
        // The stream keeps its cipher for good.
        server.call("PATCH /basins/my-basin", json!({ "stream_cipher": null })).expect(200);
        server.call("PUT /streams/s", json!({ "storage_class": "standard" })).expect(200);
        (cipher, server)
    })
}

fn with_key(server: &Server, line: &str, key: u8, more: &[(&str, &str)]) -> Answer {
    server.send(line, &[&[(KEY, STANDARD.encode([key; 32]).as_str())], more].concat(), RECORD)
}

#[test]
fn neither_the_key_nor_the_text_is_stored_and_metering_goes_by_the_text() {
    for (_, server) in each_cipher() {
        with_key(&server, APPEND, b'k', &[]).expect(200);
        let stored = String::from_utf8_lossy(&server.stored()).into_owned();
        assert!(["secret", "kkkkkk", "a2tra2tr"].iter().all(|text| !stored.contains(text)));

        let expected = RECORD.replace(r#""timestamp""#, r#""seq_num":0,"timestamp""#);
        assert_eq!(with_key(&server, &format!("{READ}&bytes=44"), b'k', &[]).text(200), expected);
        assert_eq!(with_key(&server, &format!("{READ}&bytes=43"), b'k', &[]).text(200), r#"{"records":[]}"#);
    }
}

#[test]
fn a_missing_or_malformed_key_is_refused_even_for_a_command() {
    for (cipher, server) in each_cipher() {
        for (key, message) in [
            ("-", format!("missing encryption key for stream cipher '{cipher}'")),
            ("!", format!("invalid encryption key for stream cipher '{cipher}': invalid base64")),
            ("AAAA", format!("invalid encryption key length for stream cipher '{cipher}': 3")),
        ] {
            for line in [APPEND, READ] {
                let answer = server.send(line, &[(KEY, key)], json!({ "records": [fence("t")] }).to_string());
                assert_eq!(answer.expect(400), json!({ "code": "bad_header", "message": message }));
            }
        }
        assert_eq!(server.tail(), 0);
    }
}

#[test]
fn a_plain_stream_ignores_any_key_of_a_possible_length() {
    let server = Server::with_stream(json!({}));
    for (key, outcome) in [("!", "200"), (" ", "400 bad_header"), (&"k".repeat(45), "400 bad_header")] {
        assert_eq!(server.send(APPEND, &[(KEY, key)], RECORD).outcome(), outcome, "{key}");
    }
    assert_eq!(server.get("/streams/s/records?seq_num=0").names("records", "body"), ["secret-body"]);
}

#[test]
fn keys_are_not_pinned_and_a_read_fails_where_it_meets_another() {
    let failed = json!({ "code": "decryption_failed", "message": "record decryption failed" });
    for (_, server) in each_cipher() {
        for key in [1, 2] {
            with_key(&server, APPEND, key, &[]).expect(200);
        }
        with_key(&server, &format!("{READ}&count=1"), 1, &[]).expect(200);
        with_key(&server, "GET /streams/s/records?seq_num=1", 2, &[]).expect(200);
        assert_eq!(with_key(&server, READ, 1, &[]).expect(400), failed);
        assert_eq!(with_key(&server, READ, 2, &[SSE]).text(200), format!("event: error\ndata: {failed}\n\n"));
        let frames = wire::frames::<ReadBatch>(with_key(&server, READ, 2, &[SESSION]).bytes(200));
        assert_eq!(frames, (vec![], Some((400, failed.clone()))));
    }
}
