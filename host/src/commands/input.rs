//! Reads JSON Lines, a line at a time, and says what is wrong with a file that is something else.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use flate2::bufread::MultiGzDecoder;
use serde::Deserialize;
use serde_json::error::Category;

use crate::limits;
use crate::progress::Tally;

pub struct Input {
    reader: Box<dyn BufRead>,
    buffer: Vec<u8>,
    /// The number of the last line read, from 1.
    number: u64,
    tally: Tally,
}

/// A line that starts like a JSON object.
pub struct Line<'a> {
    pub number: u64,
    pub text: &'a str,
}

impl Input {
    /// The tally's bar follows the reading of the file.
    pub fn open(path: &Path, unit: &'static str) -> Result<(Self, Tally)> {
        let cannot_read = || format!("cannot read {}", path.display());
        let (source, bytes): (Box<dyn Read>, _) = if path == Path::new("-") {
            (Box::new(io::stdin()), None)
        } else {
            let file = File::open(path).with_context(cannot_read)?;
            let bytes = file.metadata().ok().filter(|about| about.is_file()).map(|about| about.len());
            (Box::new(file), bytes)
        };
        let tally = Tally::new("Imported", unit, bytes)?;
        let mut plain = BufReader::new(tally.reading(source));
        // DynamoDB's own exports are in gzip.
        let reader: Box<dyn BufRead> = match plain.fill_buf().with_context(cannot_read)? {
            [0x1f, ..] => Box::new(BufReader::new(MultiGzDecoder::new(plain))),
            _ => Box::new(plain),
        };
        Ok((Self { reader, buffer: Vec::new(), number: 0, tally: tally.clone() }, tally))
    }

    /// Gives `take` each line that is not blank, until one fails.
    pub fn each_line(&mut self, mut take: impl FnMut(Line) -> Result<()>) -> Result<()> {
        loop {
            self.number += 1;
            let number = self.number;
            match self.read().with_context(|| at(number))? {
                None => {
                    if number == 1 {
                        self.tally
                            .note("warning: the input is empty, as it also is after an export that failed");
                    }
                    return Ok(());
                }
                Some("") => {}
                Some(text) => take(Line { number, text })?,
            }
        }
    }

    fn read(&mut self) -> Result<Option<&str>> {
        self.buffer.clear();
        let most = limits::IMPORT_LINE_BYTES;
        if self.reader.by_ref().take(most as u64 + 1).read_until(b'\n', &mut self.buffer)? == 0 {
            return Ok(None);
        }
        ensure!(
            self.buffer.len() <= most,
            "it is longer than {} MiB; each line must be one object",
            most >> 20
        );
        if let [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [0, b'{', ..] | [b'{', 0, ..] = self.buffer[..] {
            bail!("the file is in UTF-16; save it as UTF-8");
        }
        let text = str::from_utf8(&self.buffer).map_err(|error| {
            anyhow!("byte {} is not UTF-8; save the file as UTF-8", error.valid_up_to() + 1)
        })?;
        // Files that were joined have a byte order mark in the middle.
        let text = text.trim_start_matches('\u{feff}').trim_end();
        match text.trim_start().as_bytes() {
            [] | [b'{', ..] => Ok(Some(text)),
            [b'[', ..] => bail!("this is a JSON array, not JSON Lines; convert it with `jq -c '.[]'`"),
            [b'#', ..] | [b'/', b'/' | b'*', ..] => bail!("JSON Lines has no comments"),
            _ => bail!("this is not a JSON object, as each line must be; it starts {:?}", excerpt(text, 0)),
        }
    }
}

impl<'a> Line<'a> {
    pub fn parse<T: Deserialize<'a>>(&self) -> Result<T> {
        serde_json::from_str(self.text).map_err(|error| {
            let (text, column) = (error.to_string(), error.column());
            let fault = text.rsplit_once(" at line ").map_or(&*text, |(fault, _)| fault);
            match error.classify() {
                Category::Eof => anyhow!(
                    "the object does not end on this line; the file is cut off, or is indented and needs `jq -c .`"
                ),
                _ if self.text.contains("}\r{") => anyhow!("lines end in CR alone; save the file with LF or CRLF"),
                _ => anyhow!("{fault}, at column {column}: {:?}", excerpt(self.text, column.saturating_sub(1))),
            }
        })
    }
}

/// Enough of a line, from a byte on, to find the place by.
fn excerpt(text: &str, from: usize) -> String {
    const CHARS: usize = 16;
    text[text.floor_char_boundary(from)..].chars().take(CHARS).collect()
}

pub fn at(number: u64) -> String {
    format!("line {number}")
}
