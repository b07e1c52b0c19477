//! Reads: tail checks, single batches, long polls, and sessions over S2S or SSE.

mod amount;
mod cursor;
mod encoding;
mod plan;
mod poll;
mod session;
mod waiting;

use http::StatusCode;
pub use waiting::WaitingRead;

use self::cursor::Cursor;
use self::encoding::Encoding;
use self::plan::Plan;
use crate::api::http::exchange::{Body, Response};
use crate::api::http::step::Step;
use crate::api::s2::access::Op;
use crate::api::s2::call::{Call, Media};
use crate::api::s2::control::basin::Basin;
use crate::api::s2::control::streams;
use crate::api::s2::counters;
use crate::api::s2::wire::config::PartialConfig;
use crate::api::s2::wire::error::{Error, Result};
use crate::api::s2::wire::{self, json};
use crate::base::Env;
use crate::catalog::directory;
use crate::catalog::feeds::of_tables;
use crate::catalog::streams::Stream;
use crate::catalog::streams::names::Address;

pub fn check_tail<'a>(call: Call<'a>, _: &mut dyn Body) -> Result<Response<'a>> {
    let address = call.address()?;
    let stream = find(call.env, &address, &PartialConfig::default())?;
    counters::basin_op(call.env, stream.basin_id, Op::CheckTail);
    let mut out = Vec::with_capacity(80);
    json::put_position(
        &mut out,
        r#"{"tail":"#,
        directory::stream_reader(call.env, &address, stream.log)?.head().tail,
    );
    out.push(b'}');
    Ok(Response::whole(StatusCode::OK, "application/json", out))
}

pub fn read(call: Call) -> Result<Step<WaitingRead>> {
    let (env, headers, address) = (call.env, call.record_headers()?, call.address()?);
    let encoding = match (call.media("content-type"), call.media("accept")) {
        (Media::Session, _) => Encoding::Frames,
        (_, Media::EventStream) => Encoding::Events(call.format()?),
        // Protobuf has no use for a format, but S2 refuses a bad one here too.
        (_, Media::Protobuf) => call.format().map(|_| Encoding::Protobuf)?,
        _ => Encoding::Json(call.format()?),
    };
    let plan = Plan::parse(&call, encoding)?;
    let stream = find(env, &address, &headers.config)?;
    let now_ms = env.now_ms();
    let reader = directory::stream_reader(env, &address, stream.log)?;
    let cursor = Cursor::open(env, reader, &stream, headers.key, encoding, plan, now_ms)?;
    counters::read_started(env, now_ms, stream.basin_id, encoding.is_session());
    let step = waiting::step(env, call.caller.credential(), cursor, Default::default(), now_ms);
    Ok(if encoding.is_session() { step.headed(wire::session_head(encoding.content_type())) } else { step })
}

/// The stream to read. It is created with `config` if it is missing and its basin allows that.
fn find(env: &Env, address: &Address, config: &PartialConfig) -> Result<Stream> {
    match directory::stream(env, address)? {
        Some(stream) => Ok(stream.active()?),
        None if of_tables::is_basin(&address.basin) => Err(Error::stream_not_found(address)),
        None if Basin::get_durable(env, &address.basin)?.config.create_on_read => {
            env.transact(|tx| streams::get_or_create(tx, address, config, |basin| basin.create_on_read))
        }
        None => Err(Error::stream_not_found(address)),
    }
}
