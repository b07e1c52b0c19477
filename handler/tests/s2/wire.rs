//! S2's protobuf messages and frames as a client has them, sharing no code with the server's.

use prost::Message;
use serde_json::Value;

#[derive(Clone, Copy, PartialEq, Message)]
pub struct Position {
    #[prost(uint64, tag = "1")]
    pub seq_num: u64,
    #[prost(uint64, tag = "2")]
    pub timestamp: u64,
}

#[derive(Clone, PartialEq, Message)]
pub struct Header {
    #[prost(bytes, tag = "1")]
    pub name: Vec<u8>,
    #[prost(bytes, tag = "2")]
    pub value: Vec<u8>,
}

#[derive(Clone, PartialEq, Message)]
pub struct AppendRecord {
    #[prost(uint64, optional, tag = "1")]
    pub timestamp: Option<u64>,
    #[prost(message, repeated, tag = "2")]
    pub headers: Vec<Header>,
    #[prost(bytes, tag = "3")]
    pub body: Vec<u8>,
}

#[derive(Clone, PartialEq, Message)]
pub struct AppendInput {
    #[prost(message, repeated, tag = "1")]
    pub records: Vec<AppendRecord>,
    #[prost(uint64, optional, tag = "2")]
    pub match_seq_num: Option<u64>,
    #[prost(string, optional, tag = "3")]
    pub fencing_token: Option<String>,
}

#[derive(Clone, PartialEq, Message)]
pub struct AppendAck {
    #[prost(message, optional, tag = "1")]
    pub start: Option<Position>,
    #[prost(message, optional, tag = "2")]
    pub end: Option<Position>,
    #[prost(message, optional, tag = "3")]
    pub tail: Option<Position>,
}

#[derive(Clone, PartialEq, Message)]
pub struct SequencedRecord {
    #[prost(uint64, tag = "1")]
    pub seq_num: u64,
    #[prost(uint64, tag = "2")]
    pub timestamp: u64,
    #[prost(message, repeated, tag = "3")]
    pub headers: Vec<Header>,
    #[prost(bytes, tag = "4")]
    pub body: Vec<u8>,
}

#[derive(Clone, PartialEq, Message)]
pub struct ReadBatch {
    #[prost(message, repeated, tag = "1")]
    pub records: Vec<SequencedRecord>,
    #[prost(message, optional, tag = "2")]
    pub tail: Option<Position>,
}

pub fn input(bodies: &[&str]) -> AppendInput {
    let record = |body: &&str| AppendRecord { body: body.as_bytes().to_vec(), ..Default::default() };
    AppendInput { records: bodies.iter().map(record).collect(), ..Default::default() }
}

pub fn frame(flags: u8, payload: &[u8]) -> Vec<u8> {
    [&(payload.len() as u32 + 1).to_be_bytes()[1..], &[flags], payload].concat()
}

pub fn framed(input: &AppendInput) -> Vec<u8> {
    frame(0, &input.encode_to_vec())
}

/// The messages in a session's response, and the status and body of its terminal frame.
pub fn frames<M: Message + Default>(mut bytes: &[u8]) -> (Vec<M>, Option<(u16, Value)>) {
    let mut messages = Vec::new();
    while let [a, b, c, flags, rest @ ..] = bytes {
        let (payload, rest) = rest.split_at(u32::from_be_bytes([0, *a, *b, *c]) as usize - 1);
        if *flags == 0x80 {
            assert!(rest.is_empty(), "something follows the terminal frame");
            let status = u16::from_be_bytes([payload[0], payload[1]]);
            return (messages, Some((status, serde_json::from_slice(&payload[2..]).unwrap())));
        }
        assert_eq!(*flags, 0);
        messages.push(M::decode(payload).unwrap());
        bytes = rest;
    }
    assert!(bytes.is_empty(), "the response ends inside a frame");
    (messages, None)
}
