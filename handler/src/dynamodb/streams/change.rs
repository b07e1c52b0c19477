//! Change records. Each is stored as the JSON that GetRecords answers with, less the region.

use std::io::Write;

use serde::{Deserialize, Serialize};

use super::shard::Shard;
use super::{RETENTION_SECS, StreamRef};
use crate::log::{Position, Retention, Writer};
use crate::store::{StoreError, Tx};

/// The end of the year 9999, less a day for time zones. SDKs cannot parse a later time.
const LAST_PARSABLE_SECS: u64 = 253_402_214_399;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum ViewType {
    KeysOnly,
    NewImage,
    OldImage,
    NewAndOldImages,
}

impl ViewType {
    pub const ALL: [Self; 4] = [Self::NewImage, Self::OldImage, Self::NewAndOldImages, Self::KeysOnly];

    pub fn parse(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|view_type| view_type.as_str() == name)
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::KeysOnly => "KEYS_ONLY",
            Self::NewImage => "NEW_IMAGE",
            Self::OldImage => "OLD_IMAGE",
            Self::NewAndOldImages => "NEW_AND_OLD_IMAGES",
        }
    }

    pub fn shows_new(self) -> bool {
        matches!(self, Self::NewImage | Self::NewAndOldImages)
    }

    pub fn shows_old(self) -> bool {
        matches!(self, Self::OldImage | Self::NewAndOldImages)
    }
}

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
    /// Picks the shard, so it must depend on the partition key alone.
    pub partition_hash: u64,
    pub keys: Image<'a>,
    pub old: Option<Image<'a>>,
    pub new: Option<Image<'a>>,
    pub expired_by_ttl: bool,
}

/// Appends a change to an open stream, in the transaction that makes the change.
pub fn record(tx: &mut Tx, stream: &StreamRef, change: Change) -> Result<(), StoreError> {
    let shard = stream.shard_for(change.partition_hash).ok_or_else(|| StoreError::corrupt("stream"))?;
    let mut writer = Writer::open(tx, shard.log)?.ok_or_else(|| StoreError::corrupt("shard"))?;
    let tail = writer.head().tail;
    let at = Position { timestamp: tx.now_ms().max(tail.timestamp), ..tail };
    let mut payload = Vec::with_capacity(512);
    change.write_members(&mut payload, shard, at, stream.view_type);
    let retention = Retention::AgeSecs(RETENTION_SECS);
    writer.append(tx, at.timestamp, retention, payload.len() as u32, |chunk| chunk.extend(&payload))?;
    writer.save(tx)
}

/// Writes the start of a record's JSON, which its stored form lacks.
pub(super) fn write_opening(out: &mut Vec<u8>, region: &str) {
    out.extend(br#"{"awsRegion":""#);
    out.extend(region.as_bytes());
    out.extend(br#"","#);
}

impl Change<'_> {
    /// Writes the record's JSON from after `awsRegion` to its end.
    pub(super) fn write_members(&self, out: &mut Vec<u8>, shard: Shard, at: Position, view_type: ViewType) {
        let event_name = match (self.old, self.new) {
            (None, _) => "INSERT",
            (Some(_), Some(_)) => "MODIFY",
            (Some(_), None) => "REMOVE",
        };
        // Writing to a vector cannot fail.
        let _ = write!(
            out,
            r#""eventID":"{:032x}","eventName":"{event_name}","eventVersion":"1.1","eventSource":"aws:dynamodb","dynamodb":{{"ApproximateCreationDateTime":{}"#,
            shard.event_id(at.seq_num),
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
            shard.number(at.seq_num),
            view_type.as_str(),
        );
        if self.expired_by_ttl {
            out.extend(br#","userIdentity":{"PrincipalId":"dynamodb.amazonaws.com","Type":"Service"}"#);
        }
        out.push(b'}');
    }
}
