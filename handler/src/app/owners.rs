//! What each kind of entry is called in a user's terms, and which logs and rows it owns.

use std::collections::{BTreeMap, BTreeSet};

use crate::api::dynamodb::tables::audit as tables;
use crate::base::keyspace::{Key, Space};
use crate::base::store::{Scan, StoreError, parse_json};
use crate::base::{Env, limits};
use crate::catalog::changes::{self, ShardId, StoredStream};
use crate::catalog::streams::{Stream, keys};

const PAGE_ENTRIES: u32 = 1024;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Owner {
    Stream,
    ChangeStream,
    Table,
}

impl Owner {
    pub const ALL: [Self; 3] = [Self::Table, Self::ChangeStream, Self::Stream];

    pub fn prefix(self) -> Key {
        match self {
            Self::Stream => keys::all_streams(),
            Self::ChangeStream => changes::keys::streams(),
            Self::Table => tables::table_key(""),
        }
    }

    pub fn of(key: &[u8]) -> Option<Self> {
        Self::ALL.into_iter().find(|owner| key.starts_with(&owner.prefix()))
    }

    /// The ids of the logs, or of the rows, that an entry owns, each with its name.
    pub fn owned(self, key: &[u8], value: &[u8]) -> Result<Vec<(u64, String)>, StoreError> {
        match self {
            Self::Stream => {
                keys::address(key)?;
                Ok(vec![(Stream::decode(value)?.log.0, entry_name(key))])
            }
            Self::ChangeStream => {
                let StoredStream { table, stream, .. } = parse_json(value)?;
                let name = |id| format!("shard {id} of stream {} of table `{table}`", stream.label());
                Ok(stream.logs().map(|log| (log.log.0, name(ShardId::first(log)))).collect())
            }
            Self::Table => tables::rows_of_table(value),
        }
    }
}

/// A scan for one page of a walk over many entries.
pub fn page(range: crate::base::store::Range) -> Scan {
    Scan { max_bytes: limits::READ_SCAN_BYTES as u32, ..range.first(PAGE_ENTRIES) }
}

/// The names of those `ids` whose owners turn up within `patience_ms`.
pub fn names(env: &Env, ids: &BTreeSet<u64>, patience_ms: u64) -> Result<BTreeMap<u64, String>, StoreError> {
    let (mut names, deadline_ms) = (BTreeMap::new(), env.clock.monotonic_ms() + patience_ms);
    for owner in Owner::ALL {
        let mut range = owner.prefix().range();
        while names.len() < ids.len() && env.clock.monotonic_ms() < deadline_ms {
            let page = env.scan(&page(range.clone()))?;
            let owned = page
                .entries
                .iter()
                .filter_map(|entry| owner.owned(&entry.key, entry.value.as_ref().ok()?).ok());
            names.extend(owned.flatten().filter(|(id, _)| ids.contains(id)));
            let Some(last) = page.entries.last().filter(|_| !page.is_last) else { break };
            range = range.after(&last.key);
        }
    }
    Ok(names)
}

/// The id that a key of a log, of a row or of a table's tags holds.
pub fn id_in(key: &[u8]) -> Option<u64> {
    let prefix = owned_prefixes().into_iter().find(|prefix| key.starts_with(prefix))?;
    key[prefix.len()..].first_chunk().copied().map(u64::from_be_bytes)
}

/// What the keys start with that have an id next.
pub fn owned_prefixes() -> [Key; 5] {
    [Space::Head.key(), Space::Chunk.key(), Space::TimeIndex.key(), tables::all_rows(), tables::all_tags()]
}

/// What to call an entry, going by its key alone. Names are escaped, since they are users' text.
pub fn entry_name(key: &[u8]) -> String {
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).escape_debug().to_string();
    let split = |bytes: &[u8]| {
        let mut parts = bytes.splitn(2, |byte| *byte == 0).map(text);
        (parts.next().unwrap_or_default(), parts.next().unwrap_or_default())
    };
    match key {
        [b'S', b's', rest @ ..] => {
            let (basin, stream) = split(rest);
            format!("stream `{stream}` in basin `{basin}`")
        }
        [b'S', b'b', name @ ..] => format!("basin `{}`", text(name)),
        [b'S', b't', id @ ..] => format!("access token `{}`", text(id)),
        [b'S', b'k', ..] => "the secret of an access token".into(),
        [b'S', b'e', ..] => "the time of a stream's next check for being empty".into(),
        [b'S', b'l'] => "the default location".into(),
        [b'D', b't', name @ ..] => format!("table `{}`", text(name)),
        [b'D', b'j', ..] => "a backfill or a purge of a table".into(),
        [b'D', b'k', token @ ..] => format!("client request token `{}`", text(token)),
        [b'C', b's' | b'n', rest @ ..] => format!("a stream of table `{}`", split(rest).0),
        [b'C', b'g', rest @ ..] => format!("the lineage of a stream of table `{}`", split(rest).0),
        [b'C', b'f', name @ ..] => format!("stream `{}` in basin `dynamodb-streams`", text(name)),
        [b'C', b'k'] => "the secret that seals shard iterators".into(),
        [b'A', b'n', id @ ..] => format!("access key `{}`", text(id)),
        [b'A', b'k', id @ ..] => format!("the secret of the access key {}", text(id)),
        [b'L', b'm', id @ ..] => format!("event source mapping {}", text(id)),
        [b'L', b'p', id @ ..] => format!("the progress of event source mapping {}", text(id)),
        [b'X', b'o', ..] => format!("the entry {} of an object in the archive", hex::encode(&key[2..])),
        [b'd'] | [b'd', 0] => "the record of the data format".into(),
        [b'd', ..] => format!("the sweep's task {}", hex::encode(&key[1..])),
        [b'm', name @ ..] => format!("the server's `{}`", text(name)),
        _ => format!("the entry with the key {}", hex::encode(key)),
    }
}
