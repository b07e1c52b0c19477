//! Records as JSON, protobuf and frames, compressed or not, and the bounds on what they expand to.

use std::io::Write;

use handler::limits::S2_BODY_BYTES;
use prost::Message;
use ruzstd::encoding::{CompressionLevel, compress_to_vec};
use serde_json::json;

use crate::client::{PROTOBUF, SESSION, Server};
use crate::wire::{self, AppendAck, AppendInput, AppendRecord, Header, Position, ReadBatch};

const APPEND: &str = "POST /streams/s/records";
const READ: &str = "GET /streams/s/records?seq_num=0";
const BASE64: (&str, &str) = ("s2-format", "base64");
const FRAME_BYTES: usize = (2 << 20) - 1;

fn gzip(data: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(data).unwrap();
    encoder.finish().unwrap()
}

fn zstd(data: &[u8]) -> Vec<u8> {
    compress_to_vec(data, CompressionLevel::Fastest)
}

type Compress = fn(&[u8]) -> Vec<u8>;

/// Each codec's name in a header, its flag in a frame, and its encoder.
const CODECS: [(&str, u8, Compress); 2] = [("gzip", 0x40, gzip), ("zstd", 0x20, zstd)];

/// Both codecs let compressed pieces follow each other. This makes `len` bytes: `start`, and then `filler`.
fn padded(compress: Compress, start: &[u8], filler: u8, len: usize) -> Vec<u8> {
    const PIECE_BYTES: usize = 1 << 16;
    let (pieces, rest) = ((len - start.len()) / PIECE_BYTES, (len - start.len()) % PIECE_BYTES);
    [compress(&[start, &vec![filler; rest]].concat()), compress(&[filler; PIECE_BYTES]).repeat(pieces)]
        .concat()
}

/// How many batches a session acknowledged, and the status and code that it ended with.
fn session(server: &Server, body: &[u8]) -> (usize, String) {
    let (acks, terminal) = wire::frames::<AppendAck>(server.send(APPEND, &[SESSION], body).bytes(200));
    let ending = terminal.map(|(status, body)| format!("{status} {}", body["code"].as_str().unwrap()));
    (acks.len(), ending.unwrap_or_default())
}

#[test]
fn bytes_written_in_one_encoding_are_read_in_every_other() {
    let server = Server::with_stream(json!({}));
    let header = Header { name: b"k".into(), value: vec![0xff] };
    let record = AppendRecord { timestamp: Some(0), headers: vec![header; 2], body: "é\n".into() };
    let input = AppendInput { records: vec![record.clone()], ..Default::default() };
    let ack = AppendAck::decode(server.send(APPEND, &PROTOBUF, input.encode_to_vec()).bytes(200)).unwrap();
    let end = Some(Position { seq_num: 1, timestamp: 0 });
    assert_eq!(ack, AppendAck { start: Some(Position::default()), end, tail: end });

    let base64 = json!({ "seq_num": 0, "timestamp": 0, "headers": [["aw==", "/w=="], ["aw==", "/w=="]], "body": "w6kK" });
    let raw = json!({ "seq_num": 0, "timestamp": 0, "headers": [["k", "\u{fffd}"], ["k", "\u{fffd}"]], "body": "é\n" });
    assert_eq!(server.send(READ, &[BASE64], "").expect(200), json!({ "records": [base64] }));
    assert_eq!(server.send(READ, &[], "").expect(200), json!({ "records": [raw] }));

    server.send(APPEND, &[BASE64], json!({ "records": [base64] }).to_string()).expect(200);
    let read = ReadBatch::decode(server.send(READ, &PROTOBUF, "").bytes(200)).unwrap().records;
    assert_eq!(
        Vec::from_iter(read.iter().map(|read| (&read.headers, &read.body))),
        [(&record.headers, &record.body); 2]
    );
}

#[test]
fn the_first_media_type_picks_the_request_and_the_reply_apart() {
    let server = Server::with_stream(json!({}));
    let (json, protobuf) = (br#"{"records":[{}]}"#.to_vec(), wire::input(&[""]).encode_to_vec());
    for (content_type, body, accept, reply) in [
        ("application/json; charset=utf-8", &json, "application/x-protobuf, */*", "application/protobuf"),
        ("application/vnd.x+json", &json, "text/html, application/protobuf", "application/json"),
        ("Application/Protobuf", &protobuf, "-", "application/json"),
    ] {
        let answer = server.send(APPEND, &[("content-type", content_type), ("accept", accept)], body);
        assert_eq!((answer.status(), answer.header("content-type")), (200, Some(reply)), "{content_type}");
    }
}

#[test]
fn a_protobuf_zero_is_a_value_and_errors_are_json() {
    let server = Server::with_stream(json!({}));
    server.call(APPEND, json!({ "records": [crate::client::fence("t")] })).expect(200);
    let with = |match_seq_num, token: Option<&str>| {
        AppendInput { match_seq_num, fencing_token: token.map(Into::into), ..wire::input(&["a"]) }
            .encode_to_vec()
    };
    for (body, outcome) in [
        (with(Some(0), None), "412"),
        (with(None, Some("")), "412"),
        (with(None, Some(&"t".repeat(37))), "422 invalid"),
        (vec![], "422 invalid"),
        (vec![0xff], "400 bad_proto"),
        (vec![0x0a, 5, 0], "400 bad_proto"),
        (vec![0x08, 1], "400 bad_proto"),
        (vec![0x0a, 0, 0x1a, 1, 0xff], "400 bad_proto"),
    ] {
        assert_eq!(server.send(APPEND, &PROTOBUF, &body).outcome(), outcome, "{body:?}");
    }
    // A field that is not known is passed over.
    server.send(APPEND, &PROTOBUF, [with(Some(1), Some("t")), vec![0x7d, 1, 2, 3, 4]].concat()).bytes(200);
}

#[test]
fn a_bad_encoding_is_refused_by_name() {
    let server = Server::with_stream(json!({}));
    for (header, body, outcome) in [
        (("s2-format", "hex"), r#"{"records":[{}]}"#, "400 bad_header"),
        (BASE64, r#"{"records":[{"body":"YQ"}]}"#, "422 invalid"),
        (("content-type", "-"), r#"{"records":[{}]}"#, "400 bad_json"),
        (("content-encoding", "br"), r#"{"records":[{}]}"#, "400 bad_header"),
        (("content-encoding", "gzip"), r#"{"records":[{}]}"#, "400 bad_json"),
        (("content-encoding", "zstd"), r#"{"records":[{}]}"#, "400 bad_json"),
    ] {
        assert_eq!(server.send(APPEND, &[header], body).outcome(), outcome, "{header:?}");
    }
    assert_eq!(server.tail(), 0);
    // With protobuf, an append does not look at the format, and a read does.
    let hex = ("s2-format", "hex");
    server.send(APPEND, &[("content-type", "application/protobuf"), hex], [0x0a, 0]).bytes(200);
    let read =
        server.send("GET /streams/s/records?seq_num=0", &[("accept", "application/protobuf"), hex], "");
    assert_eq!(read.outcome(), "400 bad_header");
}

#[test]
fn any_body_may_be_compressed_even_an_empty_one() {
    for (name, _, compress) in CODECS {
        let (server, coded) = (Server::with_basin(json!({})), ("content-encoding", name));
        server.send("PUT /streams/s", &[coded], compress(b"")).expect(201);
        server.send("POST /streams", &[coded], compress(br#"{"stream":"t"}"#)).expect(201);
        let input = compress(&wire::input(&["a", "b"]).encode_to_vec());
        server.send(APPEND, &[coded, PROTOBUF[0]], &input).expect(200);
        let cut_short = server.send(APPEND, &[coded, PROTOBUF[0]], &input[..input.len() - 1]);
        assert_eq!((cut_short.outcome(), server.tail()), ("400 bad_proto".into(), 2));
    }
}

#[test]
fn a_body_or_a_frame_may_expand_to_its_bound_and_no_further() {
    let server = Server::with_stream(json!({}));
    for (name, flag, compress) in CODECS {
        for (extra, outcome, framed) in [(0, "200", (1, "")), (1, "400 bad_json", (0, "400 bad_frame"))] {
            let body = padded(compress, br#"{"records":[{}]}"#, b' ', S2_BODY_BYTES + extra);
            assert_eq!(server.send(APPEND, &[("content-encoding", name)], body).outcome(), outcome, "{name}");

            // An empty record, and then an unknown field that takes up the rest.
            let mut start = vec![0x0a, 0, 0x7a];
            prost::encode_length_delimiter(FRAME_BYTES + extra - 6, &mut start).unwrap();
            let frame = wire::frame(flag, &padded(compress, &start, 0, FRAME_BYTES + extra));
            assert_eq!(session(&server, &frame), (framed.0, framed.1.into()), "{name}");
        }
    }
    assert_eq!(server.send(APPEND, &[], vec![b' '; S2_BODY_BYTES + 1]).outcome(), "400 bad_json");
    // This zstd frame is empty, but asks for a window of 1 GiB.
    let greedy =
        server.send("PUT /streams/s", &[("content-encoding", "zstd")], b"\x28\xb5\x2f\xfd\0\xa0\x01\0\0");
    assert_eq!((greedy.outcome(), server.tail()), ("400 bad_json".into(), 4));
}

#[test]
fn a_bad_frame_ends_a_session_after_the_acks_before_it() {
    let payload = wire::input(&["a"]).encode_to_vec();
    let good =
        [wire::frame(0x1f, &payload), wire::frame(0x40, &gzip(&payload)), wire::frame(0x20, &zstd(&payload))];
    for (bad, ending) in [
        (vec![0, 0, 0], "400 bad_frame"),
        (vec![0x20, 0, 1], "400 bad_frame"),
        (vec![0, 9, 0, 0], "400 bad_frame"),
        (wire::frame(0x80, &payload), "400 bad_frame"),
        (wire::frame(0x60, &payload), "400 bad_frame"),
        (wire::frame(0x40, &payload), "400 bad_frame"),
        (wire::frame(0, &[0xff]), "400 bad_frame"),
        (wire::framed(&wire::input(&[""; 1001])), "422 invalid"),
    ] {
        let server = Server::with_stream(json!({}));
        assert_eq!(
            session(&server, &[&good.concat()[..], &bad, &good[0]].concat()),
            (3, ending.into()),
            "{bad:?}"
        );
        assert_eq!(server.tail(), 3);
    }
}
