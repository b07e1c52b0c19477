//! Just enough protobuf and framing for a client, sharing no code with the server's.

use serde_json::Value;
use tailrace_tests::Session;

fn varint(number: u64) -> Vec<u8> {
    if number < 0x80 { vec![number as u8] } else { [vec![number as u8 | 0x80], varint(number >> 7)].concat() }
}

fn field(number: u8, bytes: &[u8]) -> Vec<u8> {
    [&[number << 3 | 2], &varint(bytes.len() as u64)[..], bytes].concat()
}

/// The frame of an `AppendInput`.
pub fn batch(bodies: &[&str], match_seq_num: Option<u64>) -> Vec<u8> {
    let records = bodies.iter().flat_map(|body| field(1, &field(3, body.as_bytes())));
    let condition = match_seq_num.into_iter().flat_map(|seq_num| [vec![2 << 3], varint(seq_num)].concat());
    let message: Vec<u8> = records.chain(condition).collect();
    [&(message.len() as u32 + 1).to_be_bytes()[1..], &[0], &message].concat()
}

fn take_varint(bytes: &mut &[u8]) -> u64 {
    let byte = u64::from(*bytes.split_off_first().unwrap());
    if byte < 0x80 { byte } else { byte & 0x7f | take_varint(bytes) << 7 }
}

/// The `seq_num` of each submessage in field `number`. Positions and records both have it first.
fn seq_nums(mut message: &[u8], number: u64) -> Vec<u64> {
    let mut found = Vec::new();
    while !message.is_empty() {
        let (key, len) = (take_varint(&mut message), take_varint(&mut message));
        let inner = message.split_off(..len as usize).unwrap();
        if key >> 3 == number {
            found.push(inner.strip_prefix(&[1 << 3]).map_or(0, |mut rest| take_varint(&mut rest)));
        }
    }
    found
}

#[derive(Debug, PartialEq)]
pub enum Frame {
    Ack {
        start: u64,
        end: u64,
        tail: u64,
    },
    Records {
        seq_nums: Vec<u64>,
        tail: Option<u64>,
    },
    Heartbeat {
        tail: u64,
    },
    /// A terminal frame's status, and its code or else its whole body.
    Error(String),
    End,
}

/// An S2S session, read a frame at a time.
pub struct Frames {
    pub session: Session,
    /// Whether the latest frame advised a reconnect.
    pub is_advised: bool,
    is_append: bool,
    buffer: Vec<u8>,
}

impl Frames {
    pub fn new(session: Session, is_append: bool) -> Self {
        assert_eq!((session.status, &session.headers["content-type"]), (200, &"s2s/proto".parse().unwrap()));
        Self { session, is_advised: false, is_append, buffer: Vec::new() }
    }

    pub async fn next(&mut self) -> Frame {
        loop {
            if let [a, b, c, rest @ ..] = &self.buffer[..]
                && let Some(frame) = rest.get(..u32::from_be_bytes([0, *a, *b, *c]) as usize)
            {
                let (decoded, len) = (self.decode(frame), frame.len());
                self.is_advised = frame[0] == 0x10;
                self.buffer.drain(..3 + len);
                return decoded;
            }
            let Some(piece) = self.session.receive().await else {
                assert!(self.buffer.is_empty(), "the response ended inside a frame");
                return Frame::End;
            };
            self.buffer.extend_from_slice(&piece);
        }
    }

    /// The next frame that is not a heartbeat.
    pub async fn news(&mut self) -> Frame {
        loop {
            match self.next().await {
                Frame::Heartbeat { .. } => {}
                frame => return frame,
            }
        }
    }

    /// Requires a terminal frame, and then the end.
    pub async fn expect_error(&mut self, error: &str) {
        assert_eq!([self.news().await, self.next().await], [Frame::Error(error.into()), Frame::End]);
    }

    fn decode(&self, frame: &[u8]) -> Frame {
        match frame {
            [0x80, high, low, body @ ..] => {
                let body: Value = serde_json::from_slice(body).unwrap();
                let detail = body["code"].as_str().map_or(body.to_string(), Into::into);
                Frame::Error(format!("{} {detail}", u16::from_be_bytes([*high, *low])))
            }
            [0 | 0x10, message @ ..] if self.is_append => {
                let [start, end, tail] = [1, 2, 3].map(|number| seq_nums(message, number)[0]);
                Frame::Ack { start, end, tail }
            }
            [0, message @ ..] => match (seq_nums(message, 1), seq_nums(message, 2).pop()) {
                (records, Some(tail)) if records.is_empty() => Frame::Heartbeat { tail },
                (seq_nums, tail) => Frame::Records { seq_nums, tail },
            },
            _ => panic!("unexpected flags in {frame:?}"),
        }
    }
}
