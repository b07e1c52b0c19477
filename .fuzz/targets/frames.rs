//! The body of an S2 append session. What it appends must not depend on how it is cut into pieces.

#![no_main]

use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderValue, Method};
use tailrace_fuzz::Server;

const TERMINAL: u8 = 0x80;

/// The number of acks, the status that ended the session if it failed, and the stream's records after it.
fn outcome(frames: &[u8], piece_bytes: usize) -> (usize, Option<u16>, Vec<u8>) {
    let server = Server::start();
    let headers = HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static("s2s/proto"))]);
    let (status, answer) =
        server.send(Method::POST, "/v1/streams/events/records", headers, frames, piece_bytes);
    assert_eq!(status, 200);

    let (mut rest, mut acks, mut failure) = (answer.as_slice(), 0, None);
    while let [a, b, c, after_length @ ..] = rest {
        assert_eq!(failure, None, "a frame follows the terminal one");
        let frame;
        (frame, rest) = after_length.split_at(u32::from_be_bytes([0, *a, *b, *c]) as usize);
        match frame {
            [flags, high, low, ..] if flags & TERMINAL != 0 => {
                failure = Some(u16::from_be_bytes([*high, *low]))
            }
            _ => acks += 1,
        }
    }
    assert!(rest.is_empty() && failure.is_none_or(|status| status < 500), "{failure:?}");
    let (status, records) =
        server.s2(Method::GET, "/v1/streams/events/records?seq_num=3", &serde_json::Value::Null);
    assert!(acks > 0 || status == 416, "records were appended and not acknowledged");
    (acks, failure, records)
}

libfuzzer_sys::fuzz_target!(|frames: &[u8]| {
    assert_eq!(outcome(frames, usize::MAX), outcome(frames, 1 + frames.len() % 7));
});
