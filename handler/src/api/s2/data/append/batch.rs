//! A batch that has passed every rule that needs no stream, with its records in their stored form.

use std::ops::Range;

use crate::api::s2::access::{Caller, Op};
use crate::api::s2::wire::error::{Code, Error, Result};
use crate::catalog::streams::payload::{self, BATCH_METERED_BYTES, BATCH_RECORDS};

pub const MAX_FENCING_TOKEN_BYTES: usize = 36;
/// About what a record costs besides its fields, once it is stored.
const RECORD_OVERHEAD_BYTES: usize = 64;

/// It has at least one record.
#[derive(Default)]
pub struct Batch {
    pub records: Vec<Entry>,
    /// The fields of all the records, as `payload` lays them out.
    pub fields: Vec<u8>,
    pub metered_bytes: u64,
    pub match_seq_num: Option<u64>,
    pub fencing_token: Option<String>,
}

pub struct Entry {
    pub timestamp: Option<u64>,
    pub command: Option<Command>,
    pub metered_bytes: u32,
    pub fields: Range<usize>,
}

pub enum Command {
    Fence(String),
    Trim(u64),
}

impl Batch {
    /// Each kind of record is an operation of its own.
    pub fn authorize(&self, caller: &Caller) -> Result<()> {
        self.records.iter().try_for_each(|record| {
            caller.require(match record.command {
                None => Op::Append,
                Some(Command::Fence(_)) => Op::Fence,
                Some(Command::Trim(_)) => Op::Trim,
            })
        })
    }

    /// About how much it adds to a commit.
    pub fn weight(&self) -> usize {
        self.fields.len() + self.records.len() * RECORD_OVERHEAD_BYTES
    }
}

/// Takes a batch's records one by one: for each its headers, and then `record`.
///
/// The first broken rule is kept for `finish`, since input that does not parse is reported ahead of it.
/// Nothing more is stored from then on.
#[derive(Default)]
pub struct Builder {
    batch: Batch,
    problem: Option<Error>,
    record: Pending,
}

/// What the headers of the record under way have shown.
#[derive(Default)]
struct Pending {
    start: usize,
    headers: u64,
    header_bytes: u64,
    /// The value of a header whose name is empty.
    command: Option<Vec<u8>>,
}

impl Builder {
    /// `input_bytes` is the size of what the batch is decoded from.
    pub fn new(input_bytes: usize) -> Self {
        let fields = Vec::with_capacity(input_bytes.min(BATCH_METERED_BYTES as usize));
        Self { batch: Batch { fields, ..Batch::default() }, ..Self::default() }
    }

    pub fn refuse(&mut self, problem: Error) {
        self.problem.get_or_insert(problem);
    }

    pub fn header(&mut self, name: &[u8], value: &[u8]) {
        let record = &mut self.record;
        record.headers += 1;
        record.header_bytes += 2 + (name.len() + value.len()) as u64;
        if name.is_empty() {
            record.command.get_or_insert_with(|| value.to_vec());
        }
        if self.problem.is_none() && record.header_bytes <= BATCH_METERED_BYTES {
            payload::put_header(&mut self.batch.fields, name, value);
        }
    }

    pub fn record(&mut self, timestamp: Option<u64>, body: &[u8]) {
        let record = std::mem::take(&mut self.record);
        if self.problem.is_none() {
            self.problem = self.push(record, timestamp, body).err().map(|reason| Code::Invalid.with(reason));
            self.record.start = self.batch.fields.len();
        }
    }

    fn push(&mut self, record: Pending, timestamp: Option<u64>, body: &[u8]) -> Result<(), String> {
        let command = match record.command {
            None => None,
            Some(name) if record.headers == 1 => Some(command(&name, body)?),
            Some(_) => return Err("invalid header: empty name".into()),
        };
        let batch = &mut self.batch;
        let metered_bytes = payload::RECORD_METERED_BYTES + record.header_bytes + body.len() as u64;
        batch.metered_bytes += metered_bytes;
        if metered_bytes > BATCH_METERED_BYTES {
            return Err("record must have metered size less than 1 MiB".into());
        } else if batch.records.len() as u64 == BATCH_RECORDS {
            return Err(format!("record batch must not exceed {BATCH_RECORDS} records"));
        } else if batch.metered_bytes > BATCH_METERED_BYTES {
            return Err("record batch must not exceed a metered size of 1 MiB".into());
        }
        payload::put_body(&mut batch.fields, body);
        let fields = record.start..batch.fields.len();
        batch.records.push(Entry { timestamp, command, metered_bytes: metered_bytes as u32, fields });
        Ok(())
    }

    pub fn finish(self, match_seq_num: Option<u64>, fencing_token: Option<String>) -> Result<Batch> {
        match self.problem {
            Some(problem) => Err(problem),
            None if self.batch.records.is_empty() => {
                Err(Code::Invalid.with("record batch must not be empty"))
            }
            None => Ok(Batch { match_seq_num, fencing_token, ..self.batch }),
        }
    }
}

fn command(name: &[u8], body: &[u8]) -> Result<Command, String> {
    match name {
        b"fence" => str::from_utf8(body)
            .map_err(|_| "invalid UTF-8".to_owned())
            .and_then(fencing_token)
            .map(Command::Fence)
            .map_err(|reason| format!("invalid `fence` command: {reason}")),
        b"trim" => body.try_into().map(|point| Command::Trim(u64::from_be_bytes(point))).map_err(|_| {
            let len = body.len();
            format!("invalid `trim` command: earliest sequence number to trim to was {len} bytes, must be 8")
        }),
        _ => Err("unknown command".into()),
    }
}

pub fn fencing_token(token: &str) -> Result<String, String> {
    match token.len() {
        ..=MAX_FENCING_TOKEN_BYTES => Ok(token.to_owned()),
        _ => Err(format!("fencing token must not exceed {MAX_FENCING_TOKEN_BYTES} bytes in length")),
    }
}
