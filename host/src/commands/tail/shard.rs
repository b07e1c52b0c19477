//! A place in one shard, which is found again when its iterator expires.

use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::commands::client::has_code;
use crate::commands::dynamodb::DynamoDb;
use crate::commands::output::Output;
use crate::progress::Tally;

pub struct Source<'a> {
    pub api: &'a DynamoDb,
    pub arn: &'a str,
    pub notes: &'a Tally,
}

#[derive(Clone, Copy)]
pub enum Start {
    Oldest,
    /// The shard's end. The time stands in for that place if it is lost before a record has marked it.
    Latest(SystemTime),
    At(SystemTime),
}

pub struct Shard {
    id: String,
    pub parent: Option<String>,
    start: Start,
    /// The number of the last record printed.
    last: Option<String>,
    place: Place,
}

enum Place {
    Unknown,
    /// What followed the last record printed is past retention.
    Overtaken,
    Iterator(String),
    End,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Page {
    records: Vec<Box<RawValue>>,
    next_shard_iterator: Option<String>,
}

#[derive(Deserialize)]
struct Change {
    dynamodb: Numbered,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Numbered {
    sequence_number: String,
}

impl Shard {
    pub fn new(id: String, parent: Option<String>, start: Start) -> Self {
        Self { id, parent, start, last: None, place: Place::Unknown }
    }

    pub fn has_ended(&self) -> bool {
        matches!(self.place, Place::End)
    }

    /// Gets an iterator, if there is none.
    pub fn open(&mut self, source: &Source) -> Result<()> {
        let mut input = match (&self.place, &self.last, self.start) {
            (Place::Iterator(_) | Place::End, ..) => return Ok(()),
            (Place::Overtaken, ..) | (_, None, Start::Oldest) => {
                json!({ "ShardIteratorType": "TRIM_HORIZON" })
            }
            (_, Some(last), _) => {
                json!({ "ShardIteratorType": "AFTER_SEQUENCE_NUMBER", "SequenceNumber": last })
            }
            (_, None, Start::Latest(_)) => json!({ "ShardIteratorType": "LATEST" }),
            (_, None, Start::At(time)) => {
                // The API takes no time that is not above zero.
                let ms = time.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis().max(1);
                json!({ "ShardIteratorType": "AT_TIMESTAMP", "Timestamp": ms as f64 / 1e3 })
            }
        };
        (input["StreamArn"], input["ShardId"]) = (source.arn.into(), self.id.as_str().into());
        match source.api.streams::<Value>("GetShardIterator", &input) {
            Ok(answer) => {
                self.place = Place::Iterator(
                    answer["ShardIterator"].as_str().context("no iterator was given")?.into(),
                );
                if let Start::Latest(time) = self.start {
                    self.start = Start::At(time);
                }
                Ok(())
            }
            Err(error) => self.recover(source, error),
        }
    }

    /// Returns how many records the page had.
    pub fn print_page(&mut self, source: &Source, output: &mut Output) -> Result<usize> {
        self.open(source)?;
        let Place::Iterator(iterator) = &self.place else { return Ok(0) };
        let page: Page = match source.api.streams("GetRecords", &json!({ "ShardIterator": iterator })) {
            Ok(page) => page,
            Err(error) => return self.recover(source, error).map(|()| 0),
        };
        for record in &page.records {
            let number = serde_json::from_str::<Change>(record.get())?.dynamodb.sequence_number;
            // A new start at the oldest record may lead past some that have been printed.
            if self.last.as_deref().is_none_or(|last| magnitude(last) < magnitude(&number)) {
                output.line(record.get())?;
                self.last = Some(number);
            }
        }
        output.flush()?;
        self.place = page.next_shard_iterator.map_or(Place::End, Place::Iterator);
        Ok(page.records.len())
    }

    fn recover(&mut self, source: &Source, error: anyhow::Error) -> Result<()> {
        self.place = if has_code(&error, &["ExpiredIteratorException"]) {
            Place::Unknown
        } else if has_code(&error, &["TrimmedDataAccessException"]) {
            Place::Overtaken
        } else if has_code(&error, &["ResourceNotFoundException"]) {
            Place::End
        } else {
            return Err(error.context(format!("cannot read the shard {}", self.id)));
        };
        if !matches!(self.place, Place::Unknown) {
            source.notes.note(&format!("warning: changes in {} may have expired unread: {error}", self.id));
        }
        Ok(())
    }
}

/// Orders decimal numbers of any length.
fn magnitude(number: &str) -> (usize, &str) {
    let digits = number.trim_start_matches('0');
    (digits.len(), digits)
}
