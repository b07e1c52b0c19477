//! A hash of JSON that ignores white space, escapes and the order of members. It builds no tree.

use std::fmt;

use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use sha2::{Digest as _, Sha256};

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Digest(pub [u8; 32]);

impl Digest {
    fn of(kind: u8, content: &[u8]) -> Self {
        Self(Sha256::new_with_prefix([kind]).chain_update(content).finalize().into())
    }
}

impl<'de> Deserialize<'de> for Digest {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Hasher)
    }
}

struct Hasher;

impl<'de> Visitor<'de> for Hasher {
    type Value = Digest;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("any JSON")
    }

    fn visit_unit<E>(self) -> Result<Digest, E> {
        Ok(Digest::of(b'z', &[]))
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Digest, E> {
        Ok(Digest::of(b'b', &[flag.into()]))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Digest, E> {
        Ok(Digest::of(b'i', &number.to_be_bytes()))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Digest, E> {
        Ok(Digest::of(b'u', &number.to_be_bytes()))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Digest, E> {
        Ok(Digest::of(b'f', &number.to_be_bytes()))
    }

    fn visit_str<E>(self, text: &str) -> Result<Digest, E> {
        Ok(Digest::of(b's', text.as_bytes()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Digest, A::Error> {
        let mut hash = Sha256::new_with_prefix(b"a");
        while let Some(Digest(element)) = seq.next_element()? {
            hash.update(element);
        }
        Ok(Digest(hash.finalize().into()))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Digest, A::Error> {
        let mut members = Vec::new();
        while let Some((name, Digest(value))) = map.next_entry::<String, _>()? {
            members.push(Digest::of(b'm', &[&value, name.as_bytes()].concat()).0);
        }
        members.sort_unstable();
        Ok(Digest::of(b'o', members.as_flattened()))
    }
}

#[cfg(test)]
mod tests {
    use super::Digest;

    #[test]
    fn only_what_the_json_means_counts() {
        let digest = |json| serde_json::from_str::<Digest>(json).unwrap();
        assert_eq!(digest(r#"{"a":[1,"é"],"b":{}}"#), digest(r#"{ "b": {}, "a": [1, "\u00e9"] }"#));
        let distinct = [
            "[]",
            "{}",
            r#""""#,
            "null",
            "[1,2]",
            "[2,1]",
            "[[1],2]",
            r#"{"a":1,"b":2}"#,
            r#"{"a":2,"b":1}"#,
        ];
        assert_eq!(std::collections::BTreeSet::from(distinct.map(digest)).len(), distinct.len());
    }
}
