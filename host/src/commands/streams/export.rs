//! Writes each stream's config, and then its records up to where its tail was when its turn came.

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::Names;
use super::line::StreamLine;
use crate::commands::client::unless;
use crate::commands::output::Output;
use crate::commands::s2::{Basin, Listed};
use crate::progress::{Tally, counted};

const GONE: [&str; 2] = ["stream_not_found", "stream_deletion_pending"];

struct Exporter<'a> {
    basin: &'a Basin,
    output: &'a mut Output,
    tally: &'a Tally,
    streams: u64,
    without_config: u64,
}

struct Opened {
    config: Option<Value>,
    tail: u64,
}

/// Returns the end of the summary.
pub fn export(basin: &Basin, names: &Names, output: &mut Output, tally: &Tally) -> Result<String> {
    let mut exporter = Exporter { basin, output, tally, streams: 0, without_config: 0 };
    match names {
        Names::One(stream) => exporter
            .open(stream)
            .and_then(|opened| exporter.write(stream, opened))
            .with_context(|| failed(stream))?,
        Names::Prefix(prefix) => exporter.write_all(prefix)?,
    }
    if exporter.without_config > 0 {
        let streams = counted(exporter.without_config, "stream");
        tally.note(&format!(
            "warning: the file lacks the config of {streams}: the token may not get-stream-config"
        ));
    }
    Ok(format!("from {}", counted(exporter.streams, "stream")))
}

fn failed(stream: &str) -> String {
    format!("cannot export the stream {stream:?}")
}

impl Exporter<'_> {
    fn write_all(&mut self, prefix: &str) -> Result<()> {
        let mut after = String::new();
        loop {
            let page = self.basin.list(prefix, &after).context("cannot list the streams")?;
            let is_last = !page.has_more || page.streams.is_empty();
            for Listed { name } in page.streams {
                // A stream stays listed for a while after it is deleted.
                if let Some(opened) = unless(self.open(&name), &GONE).with_context(|| failed(&name))? {
                    self.write(&name, opened).with_context(|| failed(&name))?;
                }
                after = name;
            }
            if is_last {
                return Ok(());
            }
        }
    }

    /// The config comes first, since a read may create a stream that does not exist.
    fn open(&self, stream: &str) -> Result<Opened> {
        Ok(Opened { config: self.basin.config(stream)?, tail: self.basin.tail(stream)? })
    }

    fn write(&mut self, stream: &str, Opened { config, tail }: Opened) -> Result<()> {
        self.streams += 1;
        self.without_config += u64::from(config.is_none());
        self.line(&StreamLine::of_config(stream, config.unwrap_or_else(|| json!({}))))?;
        let mut next = 0;
        while next < tail {
            let records = self.basin.read(stream, next, tail)?;
            next = records.last().map_or(tail, |last| last.seq_num + 1);
            self.tally.add(records.len());
            records.into_iter().try_for_each(|record| self.line(&StreamLine::of_record(stream, record)))?;
        }
        Ok(())
    }

    fn line(&mut self, line: &StreamLine) -> Result<()> {
        self.output.line(&serde_json::to_string(line)?)
    }
}
