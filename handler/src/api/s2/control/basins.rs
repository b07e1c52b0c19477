//! The operations on basins.

use http::StatusCode;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::basin::Basin;
use super::listing::Page;
use super::provision::Provision;
use super::{deletion, feeds, locations};
use crate::api::http::exchange::{Body, Response};
use crate::api::http::naming;
use crate::api::s2::access::Op;
use crate::api::s2::call::Call;
use crate::api::s2::wire::config::{BasinConfig, BasinConfigJson, BasinPatch};
use crate::api::s2::wire::error::{Code, Error, Result};
use crate::api::s2::wire::json;
use crate::base::store::{Intact, Tx, parse_json};
use crate::base::{Settings, ids, usage};
use crate::catalog::feeds::of_tables;
use crate::catalog::streams::names::{self, BasinName, LocationName};
use crate::catalog::streams::{Replay, keys};

#[derive(Serialize)]
struct Info<'a> {
    name: &'a str,
    location: &'a str,
    created_at: Timestamp,
    deleted_at: Option<Timestamp>,
    state: &'static str,
}

fn info<'a>(name: &'a str, basin: &'a Basin) -> Info<'a> {
    Info {
        name,
        location: &basin.location,
        created_at: json::time(basin.created_at_ms),
        deleted_at: basin.deleted_at_ms.map(json::time),
        state: if basin.deleted_at_ms.is_some() { "deleting" } else { "active" },
    }
}

pub fn list<'a>(call: Call<'a>, _: &mut dyn Body) -> Result<Response<'a>> {
    #[derive(Serialize)]
    struct Output<'a> {
        basins: Vec<Info<'a>>,
        has_more: bool,
    }

    let page = Page::parse(&call.query(), names::BASIN, call.caller.basins(), "")?;
    let mut found = page.scan(call.env, keys::basins(), parse_json::<Basin>)?;
    if let Some(basin) = feeds::listed_basin(call.env)? {
        page.insert(&mut found, of_tables::BASIN, basin);
    }
    let has_more = page.cut(&mut found);
    json::ok(&Output { basins: found.iter().map(|(name, basin)| info(name, basin)).collect(), has_more })
}

pub fn create<'a>(call: Call<'a>, body: &mut dyn Body) -> Result<Response<'a>> {
    #[derive(Deserialize)]
    #[serde(expecting = "a request to create a basin")]
    struct Input {
        basin: BasinName,
        config: Option<BasinConfigJson>,
        location: Option<LocationName>,
    }

    let request_token = call.request_token()?;
    let Input { basin, config, location } = call.json(body)?;
    naming::basin(call.env, &basin);
    let name = feeds::writable(call.caller.basin(basin)?)?;
    let config = BasinConfig::try_from(config.unwrap_or_default())?;
    let replay = Replay::of(request_token, &(&config, &location))?;
    let (provision, basin) = call.env.transact(|tx| match Basin::get(tx, &name)? {
        None => {
            let location = locations::choose(call.env.settings, tx, location.as_deref())?;
            Ok((Provision::Created, insert(tx, &name, &config, location, replay)?))
        }
        Some(basin) => match basin.active(&name)? {
            basin if replay.is_some() && basin.replay == replay => Ok((Provision::Noop, basin)),
            _ => Err(Code::AlreadyExists.with(format!("basin `{name}` already exists"))),
        },
    })?;
    provision.response(StatusCode::CREATED, &info(&name, &basin))
}

pub fn ensure<'a>(call: Call<'a>, body: &mut dyn Body) -> Result<Response<'a>> {
    #[derive(Default, Deserialize)]
    #[serde(expecting = "a request to ensure a basin")]
    struct Input {
        config: Option<BasinConfigJson>,
        location: Option<LocationName>,
    }

    call.caller.require(Op::ReconfigureBasin)?;
    let name = feeds::writable(call.basin()?)?;
    let Input { config, location } = call.optional_json(body)?;
    let config = BasinConfig::try_from(config.unwrap_or_default())?;
    let (provision, basin) =
        call.env.transact(|tx| ensure_in(call.env.settings, tx, &name, &config, location.as_deref()))?;
    provision.response(provision.ensure_status(), &info(&name, &basin))
}

/// Creates the basin, or replaces its config.
pub fn ensure_in(
    settings: &Settings,
    tx: &mut Tx,
    name: &BasinName,
    config: &BasinConfig,
    location: Option<&str>,
) -> Result<(Provision, Basin)> {
    let Some(basin) = Basin::get(tx, name)? else {
        let location = locations::choose(settings, tx, location)?;
        return Ok((Provision::Created, insert(tx, name, config, location, None)?));
    };
    let basin = basin.active(name)?;
    basin.stays_in(name, location)?;
    if basin.config == *config {
        return Ok((Provision::Noop, basin));
    }
    let basin = Basin { config: config.clone(), ..basin };
    basin.put(tx, name)?;
    Ok((Provision::Updated, basin))
}

fn insert(
    tx: &mut Tx,
    name: &BasinName,
    config: &BasinConfig,
    location: String,
    replay: Option<Replay>,
) -> Result<Basin> {
    let (id, created_at_ms) = (ids::next(tx)?, tx.now_ms());
    let basin = Basin { id, location, created_at_ms, deleted_at_ms: None, config: config.clone(), replay };
    basin.put(tx, name)?;
    usage::keep_pruned(tx);
    Ok(basin)
}

pub fn get_config<'a>(call: Call<'a>, _: &mut dyn Body) -> Result<Response<'a>> {
    match call.basin()? {
        name if of_tables::is_basin(&name) => json::ok(&BasinConfig::default()),
        name => json::ok(&Basin::get_durable(call.env, &name)?.config),
    }
}

pub fn reconfigure<'a>(call: Call<'a>, body: &mut dyn Body) -> Result<Response<'a>> {
    let name = feeds::writable(call.basin()?)?;
    let patch: BasinPatch = call.json(body)?;
    // A patch that breaks a rule is refused whether or not the basin exists.
    patch.apply(BasinConfig::default())?;
    let config = call.env.transact(|tx| {
        let mut basin = Basin::get_active(tx, &name)?;
        basin.config = patch.apply(basin.config)?;
        basin.put(tx, &name)?;
        Ok::<_, Error>(basin.config)
    })?;
    json::ok(&config)
}

pub fn delete<'a>(call: Call<'a>, _: &mut dyn Body) -> Result<Response<'a>> {
    let name = feeds::writable(call.basin()?)?;
    call.env.transact(|tx| {
        let basin = match Basin::get(tx, &name).intact()? {
            Some(basin) => basin.ok_or_else(|| Error::basin_not_found(&name))?,
            None => deletion::stand_in(tx)?,
        };
        Ok::<_, Error>(deletion::mark_basin(tx, &name, basin)?)
    })?;
    Ok(Response::empty(StatusCode::ACCEPTED))
}
