//! The operations on streams, and their creation by an append or a read.

use http::StatusCode;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::basin::Basin;
use super::listing::Page;
use super::provision::Provision;
use super::{deletion, empty_check, feeds};
use crate::api::http::exchange::{Body, Response};
use crate::api::s2::access::Op;
use crate::api::s2::call::Call;
use crate::api::s2::counters;
use crate::api::s2::wire::config::{BasinConfig, PartialConfig, StreamConfigJson, StreamPatch};
use crate::api::s2::wire::error::{Code, Error, Result};
use crate::api::s2::wire::json;
use crate::base::Env;
use crate::base::store::{Intact, StoreError, Tx};
use crate::catalog::feeds::of_tables;
use crate::catalog::streams::names::{self, Address, BasinName, StreamName};
use crate::catalog::streams::{Cipher, Replay, Stream, StreamConfig, keys};
use crate::catalog::{Payloads, directory};
use crate::log::Writer;

#[derive(Serialize)]
struct Info<'a> {
    name: &'a str,
    created_at: Timestamp,
    deleted_at: Option<Timestamp>,
    cipher: Option<Cipher>,
}

fn info<'a>(call: &Call, full_name: &'a str, stream: &Stream) -> Info<'a> {
    Info {
        name: full_name.strip_prefix(call.caller.auto_prefix()).unwrap_or(full_name),
        created_at: json::time(stream.created_at_ms),
        deleted_at: stream.deleted_at_ms.map(json::time),
        cipher: stream.cipher,
    }
}

pub fn list<'a>(call: Call<'a>, _: &mut dyn Body) -> Result<Response<'a>> {
    #[derive(Serialize)]
    struct Output<'a> {
        streams: Vec<Info<'a>>,
        has_more: bool,
    }

    let (basin, page) = page(&call)?;
    let mut found = find(call.env, &basin, &page)?;
    let has_more = page.cut(&mut found);
    let streams = found.iter().map(|(name, stream)| info(&call, name, stream)).collect();
    json::ok(&Output { streams, has_more })
}

/// What a request to list streams asks for, of a basin that exists.
pub(super) fn page(call: &Call) -> Result<(BasinName, Page)> {
    let (basin, auto_prefix) = (call.basin()?, call.caller.auto_prefix());
    let mut page = Page::parse(&call.query(), names::STREAM, call.caller.streams(), auto_prefix)?;
    if page.start_after.is_empty() {
        // A stream named exactly as the prefix would be listed under an empty name.
        page.start_after = auto_prefix.into();
    }
    if !of_tables::is_basin(&basin) {
        counters::basin_op(call.env, Basin::get_durable(call.env, &basin)?.id, Op::ListStreams);
    }
    Ok((basin, page))
}

pub(super) fn find(env: &Env, basin: &BasinName, page: &Page) -> Result<Vec<(String, Stream)>> {
    if of_tables::is_basin(basin) {
        feeds::list(env, page)
    } else {
        page.scan(env, keys::streams(basin), Stream::decode)
    }
}

pub fn create<'a>(call: Call<'a>, body: &mut dyn Body) -> Result<Response<'a>> {
    #[derive(Deserialize)]
    #[serde(expecting = "a request to create a stream")]
    struct Input {
        stream: StreamName,
        #[serde(default, deserialize_with = "json::member")]
        config: Option<StreamConfigJson>,
    }

    let (basin, request_token) = (feeds::writable(call.basin()?)?, call.request_token()?);
    let Input { stream, config } = call.json(body)?;
    let address = Address { basin, stream: call.caller.stream(stream, Code::BadJson)? };
    let config = PartialConfig::try_from(config.unwrap_or_default())?;
    let replay = Replay::of(request_token, &config)?;
    let (provision, stream) = call.env.transact(|tx| match get_with_basin(tx, &address)? {
        (basin, None) => Ok((Provision::Created, insert(tx, &address, &basin, &config, replay)?)),
        (_, Some(stream)) if replay.is_some() && stream.replay == replay => Ok((Provision::Noop, stream)),
        _ => Err(Code::AlreadyExists.with(format!("{address} already exists"))),
    })?;
    counters::basin_op(call.env, stream.basin_id, Op::CreateStream);
    provision.response(StatusCode::CREATED, &info(&call, &address.stream, &stream))
}

pub fn ensure<'a>(call: Call<'a>, body: &mut dyn Body) -> Result<Response<'a>> {
    call.caller.require(Op::ReconfigureStream)?;
    let address = writable_address(&call)?;
    let config = PartialConfig::try_from(call.optional_json::<StreamConfigJson>(body)?)?;
    let (provision, stream) = call.env.transact(|tx| ensure_in(tx, &address, &config))?;
    counters::basin_op(call.env, stream.basin_id, Op::CreateStream);
    provision.response(provision.ensure_status(), &info(&call, &address.stream, &stream))
}

/// Creates the stream, or replaces its config.
pub fn ensure_in(tx: &mut Tx, address: &Address, config: &PartialConfig) -> Result<(Provision, Stream)> {
    let (basin, stream) = get_with_basin(tx, address)?;
    Ok(match stream {
        None => (Provision::Created, insert(tx, address, &basin, config, None)?),
        Some(stream) => configure(tx, address, stream, config.resolve(&basin.config.defaults))?,
    })
}

pub fn get_config<'a>(call: Call<'a>, _: &mut dyn Body) -> Result<Response<'a>> {
    let address = call.address()?;
    let stream = directory::stream(call.env, &address)?.ok_or_else(|| Error::stream_not_found(&address))?;
    if stream.payloads == Payloads::Records {
        counters::basin_op(call.env, stream.basin_id, Op::GetStreamConfig);
    }
    json::ok(&PartialConfig::from(stream.active()?.config))
}

pub fn reconfigure<'a>(call: Call<'a>, body: &mut dyn Body) -> Result<Response<'a>> {
    let address = writable_address(&call)?;
    let patch: StreamPatch = call.json(body)?;
    // A patch that breaks a rule is refused whether or not the stream exists.
    patch.apply(PartialConfig::default())?;
    let (_, stream) = call.env.transact(|tx| {
        let (basin, stream) = get_with_basin(tx, &address)?;
        let stream = stream.ok_or_else(|| Error::stream_not_found(&address))?;
        let config = patch.apply(stream.config.clone().into())?.resolve(&basin.config.defaults);
        Ok::<_, Error>(configure(tx, &address, stream, config)?)
    })?;
    counters::basin_op(call.env, stream.basin_id, Op::ReconfigureStream);
    json::ok(&PartialConfig::from(stream.config))
}

pub fn delete<'a>(call: Call<'a>, _: &mut dyn Body) -> Result<Response<'a>> {
    let address = writable_address(&call)?;
    let basin_id = call.env.transact(|tx| {
        let Some(stream) = Stream::get(tx, &address).intact()? else {
            return Ok(deletion::remove_damaged_stream(tx, &address)?);
        };
        let stream = stream.ok_or_else(|| Error::stream_not_found(&address))?;
        deletion::mark_stream(tx, &address, &stream)?;
        Ok::<_, Error>(Some(stream.basin_id))
    })?;
    basin_id.inspect(|id| counters::basin_op(call.env, *id, Op::DeleteStream));
    Ok(Response::empty(StatusCode::ACCEPTED))
}

pub fn writable_address(call: &Call) -> Result<Address> {
    let Address { basin, stream } = call.address()?;
    Ok(Address { basin: feeds::writable(basin)?, stream })
}

/// The stream that an append or a read is for. A missing one is created with `config`, if `allowed` says so
/// of its basin.
///
/// The absent key is in the transaction's read set. So of several racing creators one commits, and the
/// others run again and find its stream.
pub fn get_or_create(
    tx: &mut Tx,
    address: &Address,
    config: &PartialConfig,
    allowed: fn(&BasinConfig) -> bool,
) -> Result<Stream> {
    if let Some(stream) = Stream::get(tx, address)? {
        return Ok(stream.active()?);
    }
    let basin = Basin::get(tx, &address.basin)?.ok_or_else(|| Error::basin_not_found(&address.basin))?;
    if !allowed(&basin.config) {
        return Err(Error::stream_not_found(address));
    }
    Ok(insert(tx, address, &basin.active(&address.basin)?, config, None)?)
}

/// The basin, and the stream if it exists. Neither is being deleted.
fn get_with_basin(tx: &mut Tx, address: &Address) -> Result<(Basin, Option<Stream>)> {
    tx.prefetch(&[&keys::basin(&address.basin), &keys::stream(address)])?;
    let basin = Basin::get_active(tx, &address.basin)?;
    Ok((basin, Stream::get(tx, address)?.map(Stream::active).transpose()?))
}

fn insert(
    tx: &mut Tx,
    address: &Address,
    basin: &Basin,
    config: &PartialConfig,
    replay: Option<Replay>,
) -> Result<Stream, StoreError> {
    let writer = Writer::create(tx, basin.id)?;
    let stream = Stream {
        log: writer.id(),
        payloads: Payloads::Records,
        basin_id: basin.id,
        created_at_ms: tx.now_ms(),
        deleted_at_ms: None,
        cipher: basin.config.cipher,
        config: config.resolve(&basin.config.defaults),
        replay,
    };
    writer.save(tx)?;
    stream.put(tx, address);
    empty_check::set_after_min_age(tx, address, &stream)?;
    counters::stream_created(tx, &address.basin, basin.id);
    Ok(stream)
}

fn configure(
    tx: &mut Tx,
    address: &Address,
    stream: Stream,
    config: StreamConfig,
) -> Result<(Provision, Stream), StoreError> {
    if stream.config == config {
        return Ok((Provision::Noop, stream));
    }
    let stream = Stream { config, ..stream };
    stream.put(tx, address);
    empty_check::set_by(tx, address, &stream, tx.now_ms())?;
    Ok((Provision::Updated, stream))
}
