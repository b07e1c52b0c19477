//! An `AppendInput`, in JSON or in protobuf, made into a `Batch`.

use std::borrow::Cow;
use std::fmt;

use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::batch::{self, Batch, Builder};
use crate::api::s2::wire::error::{Code, Result};
use crate::api::s2::wire::json::{self, Format};
use crate::catalog::streams::payload::BATCH_RECORDS;
use crate::catalog::streams::proto::{self, Malformed};

/// A message that cannot be decoded is refused with `code`.
pub fn protobuf(mut message: &[u8], code: Code) -> Result<Batch> {
    let mut builder = Builder::new(message.len());
    let (mut match_seq_num, mut token) = (None, None);
    let mut walk = || {
        while let Some(field) = proto::next_field(&mut message)? {
            match field {
                (1, record) => protobuf_record(record.bytes()?, &mut builder)?,
                (2, number) => match_seq_num = Some(number.number()?),
                (3, text) => {
                    let text = str::from_utf8(text.bytes()?);
                    token = Some(text.map_err(|_| Malformed::Field("the fencing token is not UTF-8"))?);
                }
                _ => {}
            }
        }
        Ok(())
    };
    walk().map_err(|error: Malformed| code.with(error))?;
    let token = token.map(batch::fencing_token).transpose().map_err(|reason| Code::Invalid.with(reason))?;
    builder.finish(match_seq_num, token)
}

fn protobuf_record(mut message: &[u8], builder: &mut Builder) -> Result<(), Malformed> {
    let (mut timestamp, mut body) = (None, &[][..]);
    while let Some(field) = proto::next_field(&mut message)? {
        match field {
            (1, number) => timestamp = Some(number.number()?),
            (2, header) => {
                let (name, value) = proto::header(header.bytes()?)?;
                builder.header(name, value);
            }
            (3, bytes) => body = bytes.bytes()?,
            _ => {}
        }
    }
    builder.record(timestamp, body);
    Ok(())
}

#[derive(Deserialize)]
#[serde(expecting = "an append input")]
struct Input<'a> {
    #[serde(borrow, deserialize_with = "bounded")]
    records: Vec<Record<'a>>,
    match_seq_num: Option<u64>,
    #[serde(borrow)]
    fencing_token: Option<Text<'a>>,
}

#[derive(Deserialize)]
#[serde(expecting = "a record")]
struct Record<'a> {
    timestamp: Option<u64>,
    #[serde(borrow, default)]
    headers: Vec<(Text<'a>, Text<'a>)>,
    #[serde(borrow, default)]
    body: Text<'a>,
}

/// A string, which is copied only if it has escapes.
#[derive(Default, Deserialize)]
#[serde(transparent)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

pub fn json(text: &[u8], format: Format) -> Result<Batch> {
    let Input { records, match_seq_num, fencing_token } = json::object(text)?;
    let token = fencing_token.map(|token| batch::fencing_token(&token.0)).transpose();
    let token = token.map_err(|reason| Code::BadJson.with(reason))?;
    let mut builder = Builder::new(text.len());
    let (mut first, mut second) = (Vec::new(), Vec::new());
    let filled = records.iter().try_for_each(|record| {
        for (name, value) in &record.headers {
            builder.header(format.decode(&name.0, &mut first)?, format.decode(&value.0, &mut second)?);
        }
        builder.record(record.timestamp, format.decode(&record.body.0, &mut first)?);
        Ok(())
    });
    if let Err(problem) = filled {
        builder.refuse(problem);
    }
    builder.finish(match_seq_num, token)
}

/// Parses every record, but keeps only enough of them to show that there are too many.
fn bounded<'de: 'a, 'a, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Record<'a>>, D::Error> {
    struct Records;

    impl<'de> Visitor<'de> for Records {
        type Value = Vec<Record<'de>>;

        fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
            formatter.write_str("a sequence")
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut sequence: A) -> Result<Self::Value, A::Error> {
            let mut records = Vec::new();
            while let Some(record) = sequence.next_element()? {
                if records.len() as u64 <= BATCH_RECORDS {
                    records.push(record);
                }
            }
            Ok(records)
        }
    }

    deserializer.deserialize_seq(Records)
}
