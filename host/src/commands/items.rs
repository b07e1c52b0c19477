//! Moves a table's items as lines of `{"Item":…}`, the form of DynamoDB's own exports.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;
use serde_json::value::RawValue;

use super::client::{Backoff, has_code};
use super::dynamodb::DynamoDb;
use super::input::{Input, Line, at};
use super::output::Output;
use crate::limits;
use crate::progress::Tally;

/// The most that BatchWriteItem takes.
const BATCH_ITEMS: usize = 25;
const TYPES: [&str; 10] = ["S", "N", "B", "SS", "NS", "BS", "M", "L", "NULL", "BOOL"];

type Members<'a> = BTreeMap<String, &'a RawValue>;

/// Returns the end of the summary.
pub fn export(api: &DynamoDb, table: &str, output: &mut Output, tally: &Tally) -> Result<String> {
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Page {
        items: Vec<Box<RawValue>>,
        last_evaluated_key: Option<Box<RawValue>>,
    }

    let mut start = String::new();
    loop {
        let input = format!(r#"{{"TableName":{},"ConsistentRead":true{start}}}"#, json!(table));
        let page: Page =
            api.tables("Scan", input).with_context(|| format!("cannot read the table {table}"))?;
        page.items.iter().try_for_each(|item| output.line(&format!(r#"{{"Item":{item}}}"#)))?;
        tally.add(page.items.len());
        let Some(key) = page.last_evaluated_key else { return Ok(format!("from {table}")) };
        start = format!(r#","ExclusiveStartKey":{key}"#);
    }
}

/// Returns the end of the summary. A line that fails leaves those before it written, and none after it.
pub fn import(api: &DynamoDb, table: &str, input: &mut Input, tally: &Tally) -> Result<String> {
    let importer = Importer { api, table, tally };
    let (mut batch, mut batch_bytes) = (Vec::new(), 0);
    let outcome = input.each_line(|line| {
        let request =
            format!(r#"{{"PutRequest":{{"Item":{}}}}}"#, item(&line).with_context(|| at(line.number))?);
        if batch.len() == BATCH_ITEMS || batch_bytes + request.len() > limits::IMPORT_BATCH_BYTES {
            batch_bytes = 0;
            importer.write(&std::mem::take(&mut batch))?;
        }
        batch_bytes += request.len();
        batch.push(Put { line: line.number, request });
        Ok(())
    });
    importer.write(&batch).and(outcome).map(|()| format!("into {table}"))
}

/// The item of a line, which may also stand there alone.
fn item<'a>(line: &Line<'a>) -> Result<&'a str> {
    let members = |json: &'a RawValue| serde_json::from_str::<Members>(json.get()).ok();
    let outer: Members = line.parse()?;
    // An item whose only attribute is `Item` has it for its key, and the value of a key holds no object.
    let holds_item = |inner: &Members| {
        !inner.keys().all(|name| matches!(&**name, "S" | "N" | "B"))
            || inner.values().all(|value| value.get().starts_with('{'))
    };
    let wrapped =
        outer.get("Item").filter(|_| outer.len() == 1).and_then(|json| Some((json.get(), members(json)?)));
    let (text, attributes) = wrapped.filter(|(_, inner)| holds_item(inner)).unwrap_or((line.text, outer));
    for (name, value) in attributes {
        ensure!(
            members(value)
                .is_some_and(|value| !value.is_empty() && value.keys().all(|kind| TYPES.contains(&&**kind))),
            r#"the attribute {name:?} is not in DynamoDB's JSON, where a value has its type, as in {{"S":"text"}}"#
        );
    }
    Ok(text)
}

struct Put {
    line: u64,
    request: String,
}

struct Importer<'a> {
    api: &'a DynamoDb,
    table: &'a str,
    tally: &'a Tally,
}

impl Importer<'_> {
    /// Halving a batch that is refused finds the line at fault, and parts two lines that have the same key.
    fn write(&self, batch: &[Put]) -> Result<()> {
        let Some(first) = batch.first() else { return Ok(()) };
        let Err(error) = self.send(batch) else {
            self.tally.add(batch.len());
            return Ok(());
        };
        if !has_code(&error, &["ValidationException", "SerializationException"]) {
            return Err(
                error.context(format!("cannot write to the table {}, from line {}", self.table, first.line))
            );
        }
        match batch.split_at(batch.len() / 2) {
            ([], _) => Err(error.context(at(first.line))),
            (front, back) => self.write(front).and_then(|()| self.write(back)),
        }
    }

    fn send(&self, batch: &[Put]) -> Result<()> {
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Answer {
            unprocessed_items: Option<Box<RawValue>>,
        }

        let requests: Vec<&str> = batch.iter().map(|put| &*put.request).collect();
        let mut rest = format!("{{{}:[{}]}}", json!(self.table), requests.join(","));
        let mut backoff = Backoff::start();
        loop {
            let answer: Answer =
                self.api.tables("BatchWriteItem", format!(r#"{{"RequestItems":{rest}}}"#))?;
            rest = answer.unprocessed_items.map_or("{}".into(), |json| json.get().into());
            if serde_json::from_str::<BTreeMap<String, Vec<IgnoredAny>>>(&rest)?.values().all(Vec::is_empty) {
                return Ok(());
            }
            if !backoff.wait(limits::COMMAND_RETRY) {
                bail!("the server keeps leaving items unprocessed");
            }
        }
    }
}
