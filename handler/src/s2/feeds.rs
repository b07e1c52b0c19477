//! The read-only basin `dynamodb-streams`, whose streams are the change streams of tables.

use super::config::{BasinConfig, PartialConfig, StreamConfig, TimestampingMode};
use super::entries::{Basin, Stream};
use super::error::{Code, Error, Result};
use super::listing::Page;
use super::names::{Address, BasinName};
use super::payload;
use crate::Env;
use crate::dynamodb::streams::feed::{self, Feed};
use crate::log::{Record, Retention};

pub const BASIN: &str = "dynamodb-streams";
/// Stands for this basin's id in usage counts. The counter of ids never gets here.
pub const BASIN_ID: u64 = u64::MAX;

pub fn is_reserved(basin: &str) -> bool {
    basin == BASIN
}

/// Passes any basin but this one.
pub fn writable(basin: BasinName) -> Result<BasinName> {
    if is_reserved(&basin) {
        let message = format!("basin `{BASIN}` is read-only: it shows the changes of DynamoDB tables");
        return Err(Code::PermissionDenied.with(message));
    }
    Ok(basin)
}

/// The basin, while it has a stream.
pub fn listed_basin(env: &Env) -> Result<Option<Basin>> {
    Ok(feed::list(env, "", "", 1)?.pop().map(|first| Basin {
        id: BASIN_ID,
        location: env.settings.locations[0].clone(),
        created_at_ms: first.created_at_ms,
        deleted_at_ms: None,
        config: BasinConfig::default(),
        replay: None,
    }))
}

pub fn find(env: &Env, address: &Address) -> Result<Stream> {
    feed::find(env, &address.stream)?.as_ref().map(stream).ok_or_else(|| Error::stream_not_found(address))
}

pub fn list(env: &Env, page: &Page) -> Result<Vec<(String, Stream)>> {
    let feeds = match page.only() {
        Some(name) => feed::find(env, name)?.filter(|_| page.admits(name)).into_iter().collect(),
        None => feed::list(env, &page.prefix, &page.start_after, page.wanted())?,
    };
    Ok(feeds.iter().map(|feed| (feed.name.clone(), stream(feed))).collect())
}

fn stream(feed: &Feed) -> Stream {
    let unset = PartialConfig::default();
    let (retention, mode) = (Retention::AgeSecs(feed::RETENTION_SECS), TimestampingMode::Arrival);
    Stream {
        log: feed.log,
        basin_id: BASIN_ID,
        created_at_ms: feed.created_at_ms,
        deleted_at_ms: None,
        cipher: None,
        config: StreamConfig { retention, mode, ..unset.resolve(&unset) },
        replay: None,
    }
}

/// Puts a change record's fields, as an S2 record has them, in `fields`. Returns its metered size.
pub fn render(region: &str, record: &Record, fields: &mut Vec<u8>) -> u64 {
    let mut body = Vec::with_capacity(record.payload.len() + 128);
    feed::write_body(&mut body, region, record);
    fields.clear();
    payload::put_body(fields, &body);
    payload::RECORD_METERED_BYTES + body.len() as u64
}
