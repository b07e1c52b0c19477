//! The four forms in which a read is answered.

use serde::{Deserialize, Serialize};

use super::amount::Amount;
use crate::api::s2::wire::error::{Error, Result};
use crate::api::s2::wire::frame;
use crate::api::s2::wire::json::{self, Format};
use crate::catalog::streams::{payload, proto};
use crate::log::Position;

/// The id of an event that comes before record 0.
pub const START_ID: &str = "start";

/// The fields of a `ReadBatch`.
const RECORDS: u8 = 1;
const TAIL: u8 = 2;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Encoding {
    Json(Format),
    Protobuf,
    /// Server-sent events, each with a batch in JSON.
    Events(Format),
    /// S2S frames, each with a batch in protobuf.
    Frames,
}

impl Encoding {
    pub fn is_session(self) -> bool {
        matches!(self, Self::Events(_) | Self::Frames)
    }

    pub fn content_type(self) -> &'static str {
        match self {
            Self::Json(_) => "application/json",
            Self::Protobuf => proto::CONTENT_TYPE,
            Self::Events(_) => "text/event-stream",
            Self::Frames => frame::CONTENT_TYPE,
        }
    }

    pub fn open_batch(self, out: &mut Vec<u8>) {
        match self {
            Self::Json(_) | Self::Events(_) => out.extend_from_slice(br#"{"records":["#),
            Self::Protobuf => {}
            Self::Frames => frame::open(out),
        }
    }

    pub fn put_record(self, out: &mut Vec<u8>, is_first: bool, at: Position, fields: &[u8]) -> Result<()> {
        let (Self::Json(format) | Self::Events(format)) = self else {
            proto::put_positioned(out, RECORDS, at, fields);
            return Ok(());
        };
        json::put_number(out, if is_first { r#"{"seq_num":"# } else { r#",{"seq_num":"# }, at.seq_num);
        json::put_number(out, r#","timestamp":"#, at.timestamp);
        let mut has_headers = false;
        let body = payload::walk(fields, |name, value| {
            out.extend_from_slice(if has_headers { b",[" } else { br#","headers":[["# });
            format.put(out, name);
            out.push(b',');
            format.put(out, value);
            out.push(b']');
            has_headers = true;
        })?;
        if has_headers {
            out.push(b']');
        }
        if !body.is_empty() {
            out.extend_from_slice(br#","body":"#);
            format.put(out, body);
        }
        out.push(b'}');
        Ok(())
    }

    /// Ends the batch that was opened at `start`. An event's id is made of the last two arguments.
    pub fn close_batch(
        self,
        out: &mut Vec<u8>,
        start: usize,
        tail: Option<Position>,
        last_seq_num: u64,
        delivered: Amount,
    ) {
        match (self, tail) {
            (Self::Json(_) | Self::Events(_), Some(tail)) => {
                json::put_position(out, r#"],"tail":"#, tail);
                out.push(b'}');
            }
            (Self::Json(_) | Self::Events(_), None) => out.extend_from_slice(b"]}"),
            (Self::Protobuf | Self::Frames, Some(tail)) => proto::put_positioned(out, TAIL, tail, &[]),
            (Self::Protobuf | Self::Frames, None) => {}
        }
        match self {
            Self::Frames => frame::close(out, start),
            Self::Events(_) => {
                // The id is known only now, but goes ahead of the data, where clients are used to it.
                let data_end = out.len();
                json::put_number(out, "event: batch\nid: ", last_seq_num);
                json::put_number(out, ",", delivered.records);
                json::put_number(out, ",", delivered.bytes);
                out.extend_from_slice(b"\ndata: ");
                let head_len = out.len() - data_end;
                out[start..].rotate_right(head_len);
                out.extend_from_slice(b"\n\n");
            }
            Self::Json(_) | Self::Protobuf => {}
        }
    }

    /// The end of a read that has nothing more to give.
    pub fn put_end(self, out: &mut Vec<u8>) {
        match self {
            Self::Json(_) => out.extend_from_slice(br#"{"records":[]}"#),
            Self::Events(_) => out.extend_from_slice(b"data: [DONE]\n\n"),
            Self::Protobuf | Self::Frames => {}
        }
    }

    /// Only a session has these. With `resume_at`, an event gets the id that leads to that record.
    pub fn put_heartbeat(self, out: &mut Vec<u8>, now_ms: u64, tail: Position, resume_at: Option<u64>) {
        if let Self::Events(_) = self {
            out.extend_from_slice(b"event: ping\n");
            match resume_at {
                Some(0) => out.extend(format!("id: {START_ID}\n").bytes()),
                Some(seq_num) => out.extend(format!("id: {},0,0\n", seq_num - 1).bytes()),
                None => {}
            }
            json::put_number(out, r#"data: {"timestamp":"#, now_ms);
            json::put_position(out, r#","tail":"#, tail);
            out.extend_from_slice(b"}\n\n");
        } else {
            let start = out.len();
            frame::open(out);
            proto::put_positioned(out, TAIL, tail, &[]);
            frame::close(out, start);
        }
    }

    /// The error that ends a session.
    pub fn put_error(self, out: &mut Vec<u8>, error: &Error) {
        match self {
            Self::Events(_) => out.extend(format!("event: error\ndata: {}\n\n", error.body()).bytes()),
            _ => frame::put_terminal(out, error),
        }
    }
}
