//! `tailrace tail`: follows a table's stream, reading each shard only once its parent has ended.

mod shard;

use std::collections::{BTreeMap, BTreeSet};
use std::thread;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use serde_json::{Value, json};

use self::shard::{Shard, Source, Start};
use super::dynamodb::DynamoDb;
use super::output::Output;
use super::server::Server;
use crate::limits;
use crate::progress::Tally;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Described {
    stream_description: Description,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Description {
    stream_status: String,
    shards: Vec<Listed>,
    last_evaluated_shard_id: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Listed {
    shard_id: String,
    parent_shard_id: Option<String>,
}

/// The shards that have yet to end, and those that have and are still listed.
#[derive(Default)]
struct Lineage {
    unread: BTreeMap<String, Shard>,
    ended: BTreeSet<String>,
    is_disabled: bool,
}

pub fn parse_since(text: &str) -> Result<SystemTime, &'static str> {
    let now = SystemTime::now();
    let ago = humantime::parse_duration(text.trim_end_matches("ago")).map(|ago| now.checked_sub(ago));
    match ago.map(|time| time.unwrap_or(UNIX_EPOCH)).or_else(|_| humantime::parse_rfc3339_weak(text)) {
        Ok(time) if time > now => Err("that is in the future"),
        Ok(time) => Ok(time),
        Err(_) => {
            Err("expected a time span such as 90s, 15m or 2h, or a time in UTC such as 2026-10-23T14:05:00Z")
        }
    }
}

pub fn run(server: &Server, table: &str, since: Option<SystemTime>) -> Result<()> {
    // Nothing is counted, so this only prints notes.
    let notes = Tally::new("", "", None)?;
    notes.hide();
    let mut api = DynamoDb::new(server, &notes)?;
    let arn = find_stream(&api, table).with_context(|| format!("cannot follow the table {table}"))?;
    api.client.patience = Duration::MAX;
    let source = Source { api: &api, arn: &arn, notes: &notes };
    let (mut lineage, mut output) = (Lineage::default(), Output::stdout());

    // Each shard's end is fixed before anything is read. A shard that appears later is newer than that.
    let now = SystemTime::now();
    lineage.describe(&source, since.map_or(Start::Latest(now), Start::At))?;
    if since.is_none() {
        lineage.unread.values_mut().try_for_each(|shard| shard.open(&source))?;
    }
    let (start, mut described_at) = (since.map_or(Start::Oldest, Start::At), Instant::now());
    notes.note(&format!("Following {arn}"));

    loop {
        let (is_busy, lacks_children) = lineage.read(&source, &mut output)?;
        if lineage.unread.is_empty() && lineage.is_disabled {
            notes.note("The stream has been disabled, and has no more changes");
            return Ok(());
        }
        if !is_busy {
            thread::sleep(limits::TAIL_POLL);
        }
        if lacks_children || lineage.unread.is_empty() || described_at.elapsed() >= limits::TAIL_DESCRIBE {
            lineage.describe(&source, start)?;
            described_at = Instant::now();
        }
    }
}

/// The table's newest stream. A label is the time at which its stream was made.
fn find_stream(api: &DynamoDb, table: &str) -> Result<String> {
    let (mut input, mut newest) = (json!({ "TableName": table }), None);
    loop {
        let page: Value = api.streams("ListStreams", &input)?;
        let streams = page["Streams"].as_array().into_iter().flatten();
        let labelled =
            streams.filter_map(|stream| stream["StreamLabel"].as_str().zip(stream["StreamArn"].as_str()));
        newest = newest.max(labelled.max().map(|(label, arn)| (label.to_owned(), arn.to_owned())));
        let Some(last) = page["LastEvaluatedStreamArn"].as_str() else { break };
        input["ExclusiveStartStreamArn"] = last.into();
    }
    if let Some((_, arn)) = newest {
        return Ok(arn);
    }
    api.tables::<Value>("DescribeTable", json!({ "TableName": table }).to_string())?;
    bail!("it has no stream; turn one on with UpdateTable's StreamSpecification")
}

impl Lineage {
    fn describe(&mut self, source: &Source, start: Start) -> Result<()> {
        let (mut input, mut still_listed) = (json!({ "StreamArn": source.arn }), BTreeSet::new());
        // Only if the first page says so is the list sure to be the last.
        self.is_disabled = true;
        loop {
            let Described { stream_description: page } = source.api.streams("DescribeStream", &input)?;
            self.is_disabled &= page.stream_status == "DISABLED";
            for Listed { shard_id: id, parent_shard_id: parent } in page.shards {
                if self.ended.contains(&id) {
                    still_listed.insert(id);
                } else {
                    self.unread.entry(id.clone()).or_insert_with(|| Shard::new(id, parent, start));
                }
            }
            let Some(last) = page.last_evaluated_shard_id else { break };
            input["ExclusiveStartShardId"] = last.into();
        }
        self.ended = still_listed;
        Ok(())
    }

    /// Prints a page of each shard whose turn it is. Returns whether more may be waiting, and whether a shard has
    /// ended whose children are not known.
    fn read(&mut self, source: &Source, output: &mut Output) -> Result<(bool, bool)> {
        let waits =
            |shard: &Shard| shard.parent.as_ref().is_some_and(|parent| self.unread.contains_key(parent));
        let ready: Vec<String> =
            self.unread.iter().filter(|(_, shard)| !waits(shard)).map(|(id, _)| id.clone()).collect();
        let (mut is_busy, mut lacks_children) = (false, false);
        for id in ready {
            let Some(shard) = self.unread.get_mut(&id) else { continue };
            is_busy |= shard.print_page(source, output)? > 0;
            if shard.has_ended() {
                self.unread.remove(&id);
                lacks_children |= !self.unread.values().any(|shard| shard.parent.as_ref() == Some(&id));
                self.ended.insert(id);
                is_busy = true;
            }
        }
        Ok((is_busy, lacks_children))
    }
}
