//! Gathers the lines of a file into batches, each for one stream.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use anyhow::{Context, Result, ensure};

use super::Names;
use super::line::{Content, StreamLine};
use super::target::{Numbered, Target};
use crate::commands::input::{Input, Line, at};
use crate::commands::s2::{BATCH_RECORDS, Basin, Record};
use crate::limits;
use crate::progress::{Tally, counted};

struct Importer<'a> {
    basin: &'a Basin,
    names: &'a Names,
    tally: &'a Tally,
    targets: BTreeMap<String, Target>,
    /// The name that the file gives its one stream, if that is being renamed.
    only_name: Option<String>,
    batch: Batch,
}

#[derive(Default)]
struct Batch {
    stream: String,
    records: Vec<Numbered>,
    bytes: usize,
}

/// Returns the end of the summary. A line that fails leaves those before it written, and none after it.
pub fn import(basin: &Basin, names: &Names, input: &mut Input, tally: &Tally) -> Result<String> {
    let mut importer =
        Importer { basin, names, tally, targets: BTreeMap::new(), only_name: None, batch: Batch::default() };
    let outcome = input.each_line(|line| importer.take(&line));
    importer.flush().and(outcome)?;

    let targets = importer.targets;
    for (stream, target) in &targets {
        target.finish(basin, stream).with_context(|| format!("cannot restore the config of {stream:?}"))?;
    }
    let mut summary = format!("into {}", counted(targets.len() as u64, "stream"));
    match targets.values().map(|target| target.found).sum() {
        0u64 => {}
        found => summary += &format!(", which had {} of them already", indicatif::HumanCount(found)),
    }
    match targets.values().filter(|target| target.is_renumbered).count() as u64 {
        0 => {}
        count => {
            summary += &format!("; sequence numbers differ from the file's in {}", counted(count, "stream"))
        }
    }
    Ok(summary)
}

impl Importer<'_> {
    fn take(&mut self, line: &Line) -> Result<()> {
        let here = || at(line.number);
        let mut parsed: StreamLine = line.parse().with_context(here)?;
        let (stream, seq_num) = (self.name(parsed.stream.take()).with_context(here)?, parsed.seq_num);
        let failed = || format!("line {}: cannot import into the stream {stream:?}", line.number);
        match parsed.content().with_context(here)? {
            // The stream's records start over here, as where two exports of it were joined.
            Content::Config(config) => {
                self.flush()?;
                let target = Target::open(self.basin, &stream, Some(&config));
                let target = target.with_context(|| failed() + " with this config")?;
                self.targets.insert(stream, target);
            }
            Content::Record(record) => {
                let bytes = json_bytes(&record);
                let Batch { stream: current, records, bytes: taken } = &self.batch;
                if *current != stream
                    || records.len() == BATCH_RECORDS
                    || taken + bytes > limits::IMPORT_BATCH_BYTES
                {
                    self.flush()?;
                }
                let target = match self.targets.entry(stream.clone()) {
                    Entry::Occupied(entry) => entry.into_mut(),
                    Entry::Vacant(entry) => {
                        entry.insert(Target::open(self.basin, &stream, None).with_context(failed)?)
                    }
                };
                self.batch.records.push(target.admit(line.number, seq_num, record).with_context(here)?);
                self.batch.bytes += bytes;
                self.batch.stream = stream;
            }
        }
        Ok(())
    }

    fn name(&mut self, in_file: Option<String>) -> Result<String> {
        match (self.names, in_file) {
            (Names::One(name), None) => Ok(name.clone()),
            (Names::One(name), Some(in_file)) => {
                let first = self.only_name.get_or_insert_with(|| in_file.clone());
                ensure!(
                    *first == in_file,
                    "--stream is for a file of one stream, but this has {first:?} and {in_file:?}"
                );
                Ok(name.clone())
            }
            (Names::Prefix(prefix), in_file) => {
                Ok(prefix.clone() + &in_file.context("it names no `stream`; add that, or give --stream")?)
            }
        }
    }

    fn flush(&mut self) -> Result<()> {
        let Batch { stream, records, .. } = std::mem::take(&mut self.batch);
        if let Some(target) = self.targets.get_mut(&stream) {
            target.write(self.basin, &stream, &records)?;
            self.tally.add(records.len());
        }
        Ok(())
    }
}

/// At least the size of a record in an append's JSON, which is more than its metered size.
fn json_bytes(record: &Record) -> usize {
    const RECORD_BYTES: usize = r#"{"timestamp":18446744073709551615,"headers":[],"body":""},"#.len();
    const HEADER_BYTES: usize = r#"["",""],"#.len();
    let headers = record.headers.iter().map(|[name, value]| HEADER_BYTES + name.len() + value.len());
    RECORD_BYTES + headers.sum::<usize>() + record.body.len()
}
