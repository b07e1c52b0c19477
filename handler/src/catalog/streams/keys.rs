//! The keys of the S2 API. Each is `Space::S2`, a byte for its kind, and then:
//!
//! | Kind | Rest of the key | Value |
//! |---|---|---|
//! | `b` | basin name | `Basin`, as JSON |
//! | `s` | basin name, NUL, stream name | `Stream` |
//! | `e` | log id | when that stream is next checked for being empty, as JSON |
//! | `t` | token id | `Token`, as JSON |
//! | `k` | digest of a token's secret | the same `Token` |
//! | `l` | | the default location, as JSON |
//!
//! A stream's key has its basin's name and not its id, so that an append need not read the basin. That is
//! safe because a basin outlasts its streams.

use super::names::Address;
use crate::base::keyspace::{Key, Space};
use crate::base::store::StoreError;
use crate::log::LogId;

pub fn basins() -> Key {
    Space::S2.key().bytes("b")
}

pub fn basin(name: &str) -> Key {
    basins().bytes(name)
}

pub fn all_streams() -> Key {
    Space::S2.key().bytes("s")
}

pub fn streams(basin: &str) -> Key {
    all_streams().bytes(basin).bytes([0])
}

pub fn stream(address: &Address) -> Key {
    streams(&address.basin).bytes(&*address.stream)
}

/// Undoes `stream`.
pub fn address(key: &[u8]) -> Result<Address, StoreError> {
    let parse = || {
        let (basin, stream) = str::from_utf8(key.get(2..)?).ok()?.split_once('\0')?;
        Some(Address { basin: basin.to_owned().try_into().ok()?, stream: stream.to_owned().try_into().ok()? })
    };
    parse().ok_or_else(|| StoreError::corrupt("stream key"))
}

pub fn empty_check(log: LogId) -> Key {
    Space::S2.key().bytes("e").number(log.0)
}

pub fn tokens() -> Key {
    Space::S2.key().bytes("t")
}

pub fn token(id: &str) -> Key {
    tokens().bytes(id)
}

pub fn secret(digest: &str) -> Key {
    Space::S2.key().bytes("k").bytes(digest)
}

pub fn default_location() -> Key {
    Space::S2.key().bytes("l")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn names() -> impl Strategy<Value = (String, String)> {
        ("aaaaaaa[a-]{0,2}[ab]", "[a/é\u{1}]{1,3}")
    }

    proptest! {
        #[test]
        fn stream_keys_round_trip_and_sort_by_basin_then_stream(a in names(), b in names()) {
            let [first, second] = [a.clone(), b.clone()].map(|(basin, stream)| Address {
                basin: basin.try_into().unwrap(),
                stream: stream.try_into().unwrap(),
            });
            prop_assert_eq!(stream(&first).cmp(&stream(&second)), a.cmp(&b));
            prop_assert_eq!(streams(&a.0).range().contains(&stream(&second)), a.0 == b.0);
            prop_assert_eq!(address(&stream(&first)), Ok(first));
        }
    }
}
