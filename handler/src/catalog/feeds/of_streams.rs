//! S2 streams, offered as DynamoDB streams of one shard in which every record is an `INSERT`.
//!
//! The table's name is `s2.<basin>.<stream>`. In the stream's name, `/` is written as `.`, and any other
//! byte outside `A-Za-z0-9-` as `_` and two upper-case hex digits.

use std::io::Write;

use base64::prelude::BASE64_STANDARD;
use base64::write::EncoderWriter;

use crate::base::Env;
use crate::base::store::StoreError;
use crate::catalog::changes::{
    self, Change, ChangeLog, ChangeStream, Image, KeyNames, ViewType, number_size,
};
use crate::catalog::streams::names::Address;
use crate::catalog::streams::payload::{self, Data};
use crate::catalog::streams::{Stream, keys};
use crate::log::{Position, Record};

const PREFIX: &str = "s2.";
const MAX_TABLE_CHARS: usize = 255;
const VIEW_TYPE: ViewType = ViewType::NewImage;

/// Whether a table's name is among those reserved for S2 streams.
pub fn claims(table: &str) -> bool {
    table.starts_with(PREFIX)
}

pub fn find(env: &Env, table: &str) -> Result<Option<ChangeStream>, StoreError> {
    let Some(address) = address(table) else { return Ok(None) };
    Ok(Stream::get_durable(env, &address)?.and_then(|stream| offer(&address, &stream)))
}

/// The S2 stream that a table's name stands for. Only one spelling of a name counts.
pub fn address(table: &str) -> Option<Address> {
    let (basin, stream) = s2_names(table);
    let address = Address { basin: basin.to_owned().try_into().ok()?, stream: stream.try_into().ok()? };
    (table_name(&address.basin, &address.stream) == table).then_some(address)
}

/// The first `limit` feeds after the one that `after` names, which need not exist.
pub fn list(env: &Env, after: Option<&str>, limit: usize) -> Result<Vec<ChangeStream>, StoreError> {
    let mut range = keys::all_streams().range();
    if let Some((basin, stream)) = after.map(s2_names) {
        range = range.after(&keys::streams(basin).bytes(stream));
    }
    let mut feeds = Vec::new();
    while feeds.len() < limit {
        let entries = env.list(range.clone(), limit as u32)?;
        for entry in &entries {
            feeds.extend(offer(&keys::address(&entry.key)?, &Stream::decode(&entry.value)?));
        }
        let Some(last) = entries.get(limit - 1) else { break };
        range = range.after(&last.key);
    }
    feeds.truncate(limit);
    Ok(feeds)
}

/// The Streams API has no way to pass an encryption key, and SDKs refuse a longer name.
fn offer(address: &Address, stream: &Stream) -> Option<ChangeStream> {
    let table = table_name(&address.basin, &address.stream);
    let is_offered =
        stream.deleted_at_ms.is_none() && stream.cipher.is_none() && table.len() <= MAX_TABLE_CHARS;
    is_offered.then(|| ChangeStream {
        table,
        created_at_ms: stream.created_at_ms,
        view_type: VIEW_TYPE,
        key_schema: KeyNames { partition: "seq_num".into(), sort: None },
        logs: vec![ChangeLog { log: stream.log, created_at_ms: stream.created_at_ms }],
        closed_at_ms: None,
        payloads: stream.payloads,
    })
}

pub fn table_name(basin: &str, stream: &str) -> String {
    let mut table = format!("{PREFIX}{basin}.");
    for byte in stream.bytes() {
        match byte {
            b'/' => table.push('.'),
            b'-' | b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z' => table.push(byte.into()),
            _ => table.push_str(&format!("_{byte:02X}")),
        }
    }
    table
}

/// Undoes `table_name`. Any other text gives some names too, which serve as a cursor.
fn s2_names(table: &str) -> (&str, String) {
    let names = table.strip_prefix(PREFIX).unwrap_or(table);
    let (basin, stream) = names.split_once('.').unwrap_or((names, ""));
    let escaped = stream.replace('.', "/").replace('_', "%");
    (basin, percent_encoding::percent_decode_str(&escaped).decode_utf8_lossy().into_owned())
}

/// Appends an S2 record as a change record's JSON. Returns `false`, having written nothing, for a command.
pub fn write_record(
    out: &mut Vec<u8>,
    region: &str,
    log: ChangeLog,
    record: &Record,
) -> Result<bool, StoreError> {
    let Some(data) = payload::data(record.payload)? else { return Ok(false) };
    let at = Position { seq_num: record.seq_num, timestamp: record.timestamp };
    let mut keys = Vec::with_capacity(48);
    // Writing to a vector cannot fail.
    let _ = write!(keys, r#"{{"seq_num":{{"N":"{}"}}}}"#, at.seq_num);
    let keys = Image { json: &keys, size_bytes: "seq_num".len() + number_size::integer(at.seq_num) };

    let mut item = Vec::with_capacity(record.payload.len() + 160);
    item.extend(&keys.json[..keys.json.len() - 1]);
    write_attributes(&mut item, at.timestamp, &data);
    let new = Image { json: &item, size_bytes: keys.size_bytes + attributes_size(at.timestamp, &data) };

    changes::write_opening(out, region);
    Change { partition_hash: 0, keys, old: None, new: Some(new), expired_by_ttl: false }
        .write_members(out, log, at, VIEW_TYPE);
    Ok(true)
}

/// Writes the rest of the item, after its key. Each header is a list of a name and a value.
fn write_attributes(out: &mut Vec<u8>, timestamp: u64, data: &Data) {
    let _ = write!(out, r#","timestamp":{{"N":"{timestamp}"}},"body":"#);
    write_bytes(out, data.body);
    out.extend(br#","headers":{"L":["#);
    for (index, (name, value)) in data.headers.iter().enumerate() {
        out.extend(if index == 0 { &br#"{"L":["#[..] } else { br#",{"L":["# });
        write_bytes(out, name);
        out.push(b',');
        write_bytes(out, value);
        out.extend(b"]}");
    }
    out.extend(b"]}}");
}

/// Writes a value of type S if the bytes are UTF-8, and otherwise of type B.
fn write_bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    if let Ok(text) = str::from_utf8(bytes) {
        out.extend(br#"{"S":"#);
        let _ = serde_json::to_writer(&mut *out, text);
        out.push(b'}');
    } else {
        out.extend(br#"{"B":""#);
        // Dropping the encoder writes its last group.
        let _ = EncoderWriter::new(&mut *out, &BASE64_STANDARD).write_all(bytes);
        out.extend(br#""}"#);
    }
}

/// The size of what `write_attributes` writes. A list takes 3 bytes, and 1 more for each element.
fn attributes_size(timestamp: u64, data: &Data) -> usize {
    let headers: usize = data.headers.iter().map(|(name, value)| 1 + 3 + 2 + name.len() + value.len()).sum();
    "timestamp".len()
        + number_size::integer(timestamp)
        + "body".len()
        + data.body.len()
        + "headers".len()
        + 3
        + headers
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_stream_name_is_spelled_in_the_alphabet_of_table_names() {
        for (stream, table) in [
            ("tenant-42/events", "s2.my-basin.tenant-42.events"),
            ("a.b_c d", "s2.my-basin.a_2Eb_5Fc_20d"),
            ("é%", "s2.my-basin._C3_A9_25"),
        ] {
            assert_eq!(table_name("my-basin", stream), table);
        }
    }

    proptest! {
        #[test]
        fn a_table_name_round_trips(stream in "[a-f0-9./_%é ]{1,12}") {
            let table = table_name("my-basin", &stream);
            prop_assert_eq!(s2_names(&table), ("my-basin", stream));
        }
    }
}
