//! Creating, reading, listing, changing and deleting mappings.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use super::call::{Call, UUID_CHARS, invalid};
use super::description::describe;
use super::{input, source, tags};
use crate::api::aws::stream_arn::StreamArn;
use crate::api::aws::{Class, Constraints, Error, scope};
use crate::api::lambda::stored::keys;
use crate::api::lambda::stored::mapping::{Mapping, Rules};
use crate::base::caller::Access;
use crate::base::store::{Intact, Tx};
use crate::base::{Env, limits, random};

const MAX_LISTED: usize = 100;

pub fn create(call: &Call) -> Result<Value, Error> {
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Tagged {
        tags: Option<BTreeMap<String, String>>,
    }

    let env = call.env;
    if env.settings.lambda_endpoint.is_none() {
        return Err(invalid(
            "This server has nowhere to invoke functions. Start it with --lambda-endpoint URL (the setting lambda_endpoint).",
        ));
    }
    let mut rules = Rules::default();
    let known = ["EventSourceArn", "StartingPosition", "StartingPositionTimestamp", "Tags"];
    let function = call.json::<input::Members>()?.apply(env, &known, &mut rules)?;
    let function = function.ok_or_else(|| Error::validation("FunctionName is required"))?;
    let tags = call.json::<Tagged>()?.tags.unwrap_or_default();
    tags::check(&tags)?;
    let source = call.json::<source::Members>()?.resolve(env)?;
    let mapping =
        Mapping { uuid: random::uuid()?, source, function, rules, tags, modified_at_ms: env.now_ms() };
    let saved = save(env, |tx, others| {
        if others.len() >= limits::MAPPINGS {
            return Err(invalid(format!("There are {} mappings, which is the most", limits::MAPPINGS)));
        }
        check_destination(tx, &mapping).map(|()| mapping.clone())
    })?;
    Ok(describe(env, &saved)?)
}

pub fn update(call: &Call) -> Result<Value, Error> {
    let saved = save(call.env, |tx, _| {
        let old = call.mapping(tx)?;
        let mut mapping = Mapping { modified_at_ms: tx.now_ms(), ..old.clone() };
        let function = call.json::<input::Members>()?.apply(call.env, &[], &mut mapping.rules)?;
        mapping.function = function.unwrap_or(mapping.function);
        // A mapping whose destination has been deleted can still be paused.
        let address = |mapping: &Mapping| mapping.rules.destination.clone().map(|to| to.address);
        if address(&mapping) != address(&old) {
            check_destination(tx, &mapping)?;
        } else if let Some(destination) = mapping.rules.destination.as_ref().filter(|_| mapping.rules.enabled)
        {
            // Whoever decides what fails decides what is written there.
            scope::require(call.env, &destination.table(), Access::Write)?;
        }
        Ok(mapping)
    })?;
    Ok(describe(call.env, &saved)?)
}

/// Saves what `make` gives, unless another mapping has its stream and its function.
fn save(env: &Env, make: impl Fn(&mut Tx, &[Mapping]) -> Result<Mapping, Error>) -> Result<Mapping, Error> {
    loop {
        let (version, all) = (env.get(&keys::version()).intact()?, Mapping::all(env)?);
        let saved = env.transact(|tx| {
            if tx.get(&keys::version()).intact()? != version {
                return Ok(None);
            }
            let mapping = make(tx, &all)?;
            let Mapping { uuid, source, function, .. } = &mapping;
            let is_twin = |other: &&Mapping| other.source.is_same(source) && other.function.is_same(function);
            if let Some(twin) = all.iter().filter(|other| other.uuid != *uuid).find(is_twin) {
                let message = format!(
                    "The event source arn (\" {} \") and function (\" {} \") provided mapping already exists. \
                     Please update or delete the existing mapping with UUID {}",
                    source.arn(), function.name, twin.uuid
                );
                return Err(Error::new(Class::ResourceConflict, message));
            }
            mapping.save(tx)?;
            Ok(Some(mapping))
        })?;
        if let Some(mapping) = saved {
            return Ok(mapping);
        }
    }
}

fn check_destination(tx: &mut Tx, mapping: &Mapping) -> Result<(), Error> {
    let Some(destination) = &mapping.rules.destination else { return Ok(()) };
    scope::require(tx.env(), &destination.table(), Access::Write)?;
    if destination.table() == mapping.source.table {
        return Err(invalid("The OnFailure destination must not be the mapping's own source"));
    }
    let refusal = || {
        invalid(format!(
            "The OnFailure destination, {}, must exist and not be encrypted",
            destination.address
        ))
    };
    destination.find(tx)?.map(drop).ok_or_else(refusal)
}

pub fn get(call: &Call) -> Result<Value, Error> {
    Ok(describe(call.env, &call.env.transact(|tx| call.mapping(tx))?)?)
}

pub fn delete(call: &Call) -> Result<Value, Error> {
    let (env, uuid) = (call.env, call.uuid()?);
    // Nobody can tell whose a damaged mapping is, so only the root token deletes one.
    let is_damaged = env.grant().is_none() && env.get(&keys::mapping(uuid)).intact()?.is_none();
    let mut described = if is_damaged { json!({ "UUID": uuid }) } else { get(call)? };
    env.transact(|tx| Mapping::delete(tx, uuid))?;
    described["State"] = "Deleting".into();
    Ok(described)
}

pub fn list(call: &Call) -> Result<Value, Error> {
    let (env, mut checks) = (call.env, Constraints::quoting());
    let limit = call.parameters("MaxItems").next().map(|text| text.parse()).transpose();
    let limit = limit.map_err(|_| Error::validation("MaxItems must be a number"))?;
    checks.number("maxItems", limit, 1..=10_000);
    checks.finish()?;
    let limit = limit.map_or(MAX_LISTED, |limit| MAX_LISTED.min(limit as usize));
    let after = call.parameters("Marker").next();
    if after.as_ref().is_some_and(|marker| marker.len() != UUID_CHARS) {
        return Err(invalid("Invalid Marker"));
    }
    let function =
        call.parameters("FunctionName").next().map(|name| input::function(env, &name)).transpose()?;
    let source = call.parameters("EventSourceArn").next();
    let source =
        source.as_deref().map(|arn| StreamArn::parse(arn).ok().map(|arn| (arn.table, arn.created_at_ms())));

    let mut mappings = Mapping::all(env)?;
    mappings.retain(|mapping| {
        Some(&mapping.uuid) > after.as_ref()
            && scope::may_see(env, &mapping.source.table)
            && function.as_ref().is_none_or(|function| function.is_same(&mapping.function))
            && source.is_none_or(|source| {
                source == Some((&mapping.source.table, Some(mapping.source.created_at_ms)))
            })
    });
    let page = mappings.iter().take(limit).map(|mapping| describe(env, mapping));
    let mut answer = json!({ "EventSourceMappings": page.collect::<Result<Vec<_>, _>>()? });
    if mappings.len() > limit {
        answer["NextMarker"] = mappings[limit - 1].uuid.as_str().into();
    }
    Ok(answer)
}
