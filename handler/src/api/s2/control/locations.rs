//! Locations. They are labels that the setting `locations` names: every basin is in the same store.

use serde::Serialize;

use crate::api::http::exchange::{Body, Response};
use crate::api::s2::call::Call;
use crate::api::s2::wire::config::STORAGE_CLASSES;
use crate::api::s2::wire::error::{Code, Result};
use crate::api::s2::wire::json;
use crate::base::Settings;
use crate::base::store::Tx;
use crate::catalog::streams::names::LocationName;
use crate::catalog::streams::{DEFAULT_STORAGE_CLASS, keys};

#[derive(Serialize)]
struct Info<'a> {
    name: &'a str,
    is_private: bool,
    storage_classes: &'static [&'static str],
    default_storage_class: &'static str,
}

fn info(name: &str) -> Info<'_> {
    Info {
        name,
        is_private: false,
        storage_classes: &STORAGE_CLASSES,
        default_storage_class: DEFAULT_STORAGE_CLASS,
    }
}

pub fn list<'a>(call: Call<'a>, _: &mut dyn Body) -> Result<Response<'a>> {
    json::ok(&call.env.settings.locations.iter().map(|name| info(name)).collect::<Vec<_>>())
}

pub fn get_default<'a>(call: Call<'a>, _: &mut dyn Body) -> Result<Response<'a>> {
    json::ok(&info(&default(call.env.settings, call.env.get_json(&keys::default_location())?)))
}

pub fn set_default<'a>(call: Call<'a>, body: &mut dyn Body) -> Result<Response<'a>> {
    let name = known(call.env.settings, &call.json::<LocationName>(body)?)?;
    call.env.transact(|tx| tx.put_json(keys::default_location(), &name))?;
    json::ok(&info(&name))
}

/// The location for a new basin.
pub fn choose(settings: &Settings, tx: &mut Tx, requested: Option<&str>) -> Result<String> {
    match requested {
        Some(name) => known(settings, name),
        None => Ok(default(settings, tx.get_json(&keys::default_location())?)),
    }
}

pub fn known(settings: &Settings, name: &str) -> Result<String> {
    settings.locations.iter().find(|known| *known == name).cloned().ok_or_else(|| {
        let known = settings.locations.join(", ");
        Code::Invalid.with(format!("unknown location `{name}`; the setting `locations` has: {known}"))
    })
}

/// The stored default counts only while the setting still names it.
fn default(settings: &Settings, stored: Option<String>) -> String {
    stored.filter(|name| settings.locations.contains(name)).unwrap_or_else(|| settings.locations[0].clone())
}
