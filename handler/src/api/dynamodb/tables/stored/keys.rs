//! Where tables keep their data. After `Space::DynamoDb` comes one byte, then:
//!
//! | Byte | Rest of the key | Value |
//! |---|---|---|
//! | `t` | table name | the `Table`, as JSON |
//! | `g` | table id | its tags, as JSON |
//! | `r` | table id, the item's place | the item, as a `Row` |
//! | `r` | index id, the item's place in the index, its place in the table | what the index holds of it |
//! | `j` | job id | the `Job`, as JSON |
//! | `k` | client request token | what the token was used for, as JSON |
//!
//! A *place* is the first 16 bytes of the SHA-256 of the partition key, then the sort key, if any, in a
//! form that sorts as its values do. Partition keys are hashed as they would not fit in a store's key. Where an
//! index has several attributes in either part, their values stand one after the other in that form.

use sha2::{Digest, Sha256};

use crate::api::dynamodb::tables::value::Value;
use crate::base::due::Task;
use crate::base::keyspace::{Fields, Key, Space};
use crate::base::store::{Range, StoreError, Tx};

const HASH_BYTES: usize = 16;
const GROUP_BYTES: usize = 8;

fn key(kind: u8) -> Key {
    Space::DynamoDb.key().bytes([kind])
}

pub fn table(name: &str) -> Key {
    key(b't').bytes(name)
}

pub fn tags(table_id: u64) -> Key {
    all_tags().number(table_id)
}

pub fn all_tags() -> Key {
    key(b'g')
}

/// What the keys of a table's items, or of an index's entries, start with.
pub fn rows(id: u64) -> Key {
    all_rows().number(id)
}

pub fn all_rows() -> Key {
    key(b'r')
}

pub fn job(id: u64) -> Key {
    all_jobs().number(id)
}

pub fn all_jobs() -> Key {
    key(b'j')
}

pub fn token(token: &[u8]) -> Key {
    key(b'k').bytes(token)
}

/// Where an item sorts in a table or an index. No place is a prefix of another of the same key schema.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place(Vec<u8>);

impl Place {
    /// With only the first values of `sort`, this is what every place that has those values starts with.
    pub fn new(partition: &[&Value], sort: &[&Value]) -> Self {
        let digest = match partition {
            [only] => only.bytes().map_or_else(|| Sha256::digest(only.text()), Sha256::digest),
            several => Sha256::digest(ordered(Vec::new(), several)),
        };
        Self(ordered(digest[..HASH_BYTES].to_vec(), sort))
    }

    /// Takes back what `as_ref` gave.
    pub fn stored(bytes: &[u8]) -> Self {
        Self(bytes.to_vec())
    }

    pub fn partition_hash(&self) -> u64 {
        self.0.first_chunk().map_or(0, |bytes| u64::from_be_bytes(*bytes))
    }
}

impl AsRef<[u8]> for Place {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

fn ordered(mut bytes: Vec<u8>, values: &[&Value]) -> Vec<u8> {
    for value in values {
        match value {
            Value::Number(number) => number.write_ordered(&mut bytes),
            other => write_ordered(other.bytes().unwrap_or_default(), &mut bytes),
        }
    }
    bytes
}

/// Writes padded groups, each followed by its length, or by one more than a full length if another follows.
///
/// Escaping zeros instead could double a key, and two sort keys must fit in one index entry's key.
fn write_ordered(bytes: &[u8], out: &mut Vec<u8>) {
    let mut groups = bytes.chunks(GROUP_BYTES).peekable();
    while let Some(group) = groups.next() {
        out.extend(group);
        out.resize(out.len() + GROUP_BYTES - group.len(), 0);
        out.push(group.len() as u8 + u8::from(groups.peek().is_some()));
    }
}

/// One of `total` equal parts of the rows of `id`. A partition is never split.
pub fn segment(id: u64, segment: u64, total: u64) -> Range {
    let bound = |segment: u64| rows(id).number(((u128::from(segment) << 64) / u128::from(total)) as u64);
    let range = rows(id).range().from(&bound(segment));
    if segment + 1 < total { range.before(&bound(segment + 1)) } else { range }
}

/// All the work of tables. The subject's first byte says which.
pub const TASK: Task = Task(32);

/// What a `TASK` is about.
#[derive(Debug, PartialEq)]
pub enum Subject<'a> {
    Job(u64),
    /// An item that may have expired, under one enabling of its table's TTL.
    Expiry {
        ttl_id: u64,
        table: &'a str,
        place: &'a [u8],
    },
    /// A client request token that may have lapsed.
    Token(&'a [u8]),
}

impl<'a> Subject<'a> {
    pub fn schedule(&self, tx: &mut Tx, due_ms: u64) {
        TASK.schedule(tx, due_ms, &self.encode());
    }

    pub fn cancel(&self, tx: &mut Tx, due_ms: u64) {
        TASK.cancel(tx, due_ms, &self.encode());
    }

    fn encode(&self) -> Vec<u8> {
        match *self {
            Self::Job(id) => [&b"j"[..], &id.to_be_bytes()].concat(),
            Self::Expiry { ttl_id, table, place } => {
                [&b"x"[..], &ttl_id.to_be_bytes(), &[table.len() as u8], table.as_bytes(), place].concat()
            }
            Self::Token(token) => [b"k", token].concat(),
        }
    }

    pub fn parse(subject: &'a [u8]) -> Result<Self, StoreError> {
        const WHAT: &str = "table task";
        let mut fields = Fields::of(WHAT, subject);
        match &fields.array()? {
            b"j" => fields.number().map(Self::Job),
            b"x" => {
                let (ttl_id, [len]) = (fields.number()?, fields.array()?);
                let table =
                    str::from_utf8(fields.bytes(len.into())?).map_err(|_| StoreError::corrupt(WHAT))?;
                Ok(Self::Expiry { ttl_id, table, place: fields.rest() })
            }
            b"k" => Ok(Self::Token(fields.rest())),
            _ => Err(StoreError::corrupt(WHAT)),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;
    use crate::api::dynamodb::tables::stored::key_schema::MAX_SORT_BYTES;

    fn place(sort: &[u8]) -> Place {
        Place::new(&[&Value::String("abc".into())], &[&Value::Binary(sort.to_vec())])
    }

    #[test]
    fn the_stored_form_of_a_place_is_fixed() {
        let key = rows(7).bytes(place(b"123456789"));
        let expected =
            "44720000000000000007 ba7816bf8f01cfea414140de5dae2223 313233343536373809 390000000000000001";
        assert_eq!(hex::encode(&*key), expected.replace(' ', ""));
    }

    #[test]
    fn the_longest_index_key_fits_every_store() {
        let longest = place(&[0; MAX_SORT_BYTES]);
        let [short, rest] = [1, MAX_SORT_BYTES - 3].map(|len| Value::Binary(vec![0; len]));
        let most_padded = Place::new(&[&short], &[&short, &short, &short, &rest]);
        assert!(most_padded.0.len() > longest.0.len());
        assert!(rows(1).bytes(&most_padded).bytes(&longest).len() <= crate::base::limits::KEY_BYTES);
    }

    #[test]
    fn a_subject_round_trips() {
        let expiry = Subject::Expiry { ttl_id: 9, table: &"t".repeat(255), place: b"\0place" };
        for subject in [Subject::Job(3), expiry, Subject::Token(b"token")] {
            assert_eq!(Subject::parse(&subject.encode()).unwrap(), subject);
        }
    }

    proptest! {
        #[test]
        fn places_sort_as_their_sort_keys_do(shared in 0usize..18, a in vec(0u8..2, 1..10), b in vec(0u8..2, 1..10)) {
            let [a, b] = [a, b].map(|end| [vec![0; shared], end].concat());
            prop_assert_eq!(place(&a).cmp(&place(&b)), a.cmp(&b));
            prop_assert_eq!(place(&a).0.starts_with(&place(&b).0), a == b);
        }

        #[test]
        fn every_row_is_in_exactly_one_segment(hash in prop_oneof![Just(0), Just(u64::MAX), any::<u64>()], total in 1u64..40) {
            let key = rows(1).number(hash).number(hash);
            prop_assert_eq!((0..total).filter(|part| segment(1, *part, total).contains(&key)).count(), 1);
        }
    }
}
