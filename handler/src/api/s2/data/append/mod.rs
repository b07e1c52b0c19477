//! Appends: one batch in one request, or a session of them.

mod batch;
mod commit;
mod decode;
mod session;

use http::StatusCode;

use crate::api::http::exchange::{Body, Response};
use crate::api::s2::call::{Call, Media};
use crate::api::s2::control::streams;
use crate::api::s2::wire::error::{Code, Result};
use crate::catalog::streams::proto;

pub fn append<'a>(call: Call<'a>, body: &mut dyn Body) -> Result<Response<'a>> {
    let (headers, address) = (call.record_headers()?, streams::writable_address(&call)?);
    let batch = match call.media("content-type") {
        Media::Session => return session::open(call, address, headers),
        Media::Protobuf => decode::protobuf(&call.bytes(body, Code::BadProto)?, Code::BadProto)?,
        _ => decode::json(&call.json_text(body)?, call.format()?)?,
    };
    batch.authorize(&call.caller)?;
    // A refusal travels inside `Ok`, so that a stream that this request has created stays.
    let outcome = call.env.transact(|tx| {
        let stream = streams::get_or_create(tx, &address, &headers.config, |basin| basin.create_on_append)?;
        commit::write(tx, &address, &stream, headers.key, std::slice::from_ref(&batch))
    })?;
    if let Some(refusal) = outcome.refusal {
        return Err(refusal);
    }
    let ack = outcome.acks.first().ok_or_else(|| Code::Other.with("no acknowledgement"))?;
    let mut out = Vec::with_capacity(192);
    Ok(if call.media("accept") == Media::Protobuf {
        ack.put_protobuf(&mut out, outcome.tail);
        Response::whole(StatusCode::OK, proto::CONTENT_TYPE, out)
    } else {
        ack.put_json(&mut out, outcome.tail);
        Response::whole(StatusCode::OK, "application/json", out)
    })
}
