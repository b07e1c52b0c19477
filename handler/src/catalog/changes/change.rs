//! Change records. Each is stored as the JSON that GetRecords answers with, less the region.

use std::io::Write;

use super::change_log::ChangeLog;
use super::stream::{RETENTION_SECS, StreamRef, ViewType};
use crate::base::store::{StoreError, Tx};
use crate::log::{Position, Record, Retention, Writer};

/// The end of the year 9999, less a day for time zones. SDKs cannot parse a later time.
const LAST_PARSABLE_SECS: u64 = 253_402_214_399;

/// The last member of the record of an item that has expired.
pub const TTL_IDENTITY: &[u8] =
    br#","userIdentity":{"PrincipalId":"dynamodb.amazonaws.com","Type":"Service"}"#;

/// An item, or its key.
#[derive(Clone, Copy, Debug)]
pub struct Image<'a> {
    /// A map of attributes, as on the wire. It is embedded unparsed.
    pub json: &'a [u8],
    /// By the measure of item sizes.
    pub size_bytes: usize,
}

/// An item before and after a write that changed it. The stream's view type picks among the images.
#[derive(Clone, Copy, Debug)]
pub struct Change<'a> {
    /// Picks the log, so it must depend on the partition key alone.
    pub partition_hash: u64,
    pub keys: Image<'a>,
    pub old: Option<Image<'a>>,
    pub new: Option<Image<'a>>,
    pub expired_by_ttl: bool,
}

/// Appends a change to an open stream, in the transaction that makes the change.
pub fn record(tx: &mut Tx, stream: &StreamRef, change: Change) -> Result<(), StoreError> {
    let log = stream.log_for(change.partition_hash).ok_or_else(|| StoreError::corrupt("stream"))?;
    let mut writer =
        Writer::open(tx, log.log)?.ok_or_else(|| tx.env().damaged(&crate::log::head_key(log.log)))?;
    let tail = writer.head().tail;
    let at = Position { timestamp: tx.now_ms().max(tail.timestamp), ..tail };
    let mut payload = Vec::with_capacity(512);
    change.write_members(&mut payload, log, at, stream.view_type);
    let retention = Retention::AgeSecs(RETENTION_SECS);
    writer.append(tx, at.timestamp, retention, payload.len() as u32, |chunk| chunk.extend(&payload))?;
    writer.save(tx)
}

/// Appends a stored record's JSON, exactly as GetRecords gives it.
pub fn write_stored(out: &mut Vec<u8>, region: &str, record: &Record) {
    write_opening(out, region);
    out.extend_from_slice(record.payload);
}

/// Writes the start of a record's JSON, which its stored form lacks.
pub fn write_opening(out: &mut Vec<u8>, region: &str) {
    out.extend(br#"{"awsRegion":""#);
    out.extend(region.as_bytes());
    out.extend(br#"","#);
}

impl Change<'_> {
    /// Writes the record's JSON from after `awsRegion` to its end.
    pub(crate) fn write_members(&self, out: &mut Vec<u8>, log: ChangeLog, at: Position, view_type: ViewType) {
        let event_name = match (self.old, self.new) {
            (None, _) => "INSERT",
            (Some(_), Some(_)) => "MODIFY",
            (Some(_), None) => "REMOVE",
        };
        // Writing to a vector cannot fail.
        let _ = write!(
            out,
            r#""eventID":"{:032x}","eventName":"{event_name}","eventVersion":"1.1","eventSource":"aws:dynamodb","dynamodb":{{"ApproximateCreationDateTime":{}"#,
            log.event_id(at.seq_num),
            (at.timestamp / 1000).min(LAST_PARSABLE_SECS),
        );
        let mut size_bytes = 0;
        for (member, image) in [
            (r#","Keys":"#, Some(self.keys)),
            (r#","NewImage":"#, self.new.filter(|_| view_type.shows_new())),
            (r#","OldImage":"#, self.old.filter(|_| view_type.shows_old())),
        ] {
            if let Some(image) = image {
                out.extend(member.as_bytes());
                out.extend(image.json);
                size_bytes += image.size_bytes;
            }
        }
        let _ = write!(
            out,
            r#","SequenceNumber":"{}","SizeBytes":{size_bytes},"StreamViewType":"{}"}}"#,
            log.number(at.seq_num),
            view_type.as_str(),
        );
        if self.expired_by_ttl {
            out.extend(TTL_IDENTITY);
        }
        out.push(b'}');
    }
}
