//! Appends: one batch in one request, or a session of them.

mod batch;
mod commit;
mod decode;
mod session;
mod unary;

pub use session::AppendSession;
pub use unary::{Append, commit_together};

use crate::api::http::exchange::Body;
use crate::api::http::step::Step;
use crate::api::s2::call::{Call, Media};
use crate::api::s2::control::streams;
use crate::api::s2::wire::error::{Code, Result};

pub enum Opened {
    /// It has yet to be committed, which it may be together with others.
    Unary(Append),
    Session(Step<AppendSession>),
}

pub fn open(call: Call, body: &mut dyn Body) -> Result<Opened> {
    let (headers, address) = (call.record_headers()?, streams::writable_address(&call)?);
    let batch = match call.media("content-type") {
        Media::Session => return AppendSession::open(&call, address, headers).map(Opened::Session),
        Media::Protobuf => decode::protobuf(&call.bytes(body, Code::BadProto)?, Code::BadProto)?,
        _ => decode::json(&call.json_text(body)?, call.format()?)?,
    };
    batch.authorize(&call.caller)?;
    Ok(Opened::Unary(Append {
        address,
        headers,
        batch,
        wants_protobuf: call.media("accept") == Media::Protobuf,
    }))
}
