//! The checksum that ends a stored value. It covers the key too, so a value is good in one place only.

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::base::keyspace::Space;

pub const BYTES: usize = 8;

/// Keeps the two hashes from cancelling out where a value equals its key.
const KEY_SEED: u64 = 2;

fn of(key: &[u8], value: &[u8]) -> [u8; BYTES] {
    (xxh3_64_with_seed(key, KEY_SEED) ^ xxh3_64(value)).to_be_bytes()
}

/// The store adds to usage counters itself, so they can have none.
fn is_wanted(key: &[u8]) -> bool {
    !matches!(Space::of(key), None | Some(Space::Usage | Space::UsageTotal | Space::Seats))
}

/// Turns a value into its stored form.
pub fn add(key: &[u8], value: &mut Vec<u8>) {
    if is_wanted(key) {
        let checksum = of(key, value);
        value.reserve_exact(BYTES);
        value.extend(checksum);
    }
}

/// Undoes `add`. If the checksum is wrong or missing, it returns false and leaves the bytes alone.
pub fn remove(key: &[u8], stored: &mut Vec<u8>) -> bool {
    if !is_wanted(key) {
        return true;
    }
    let holds = stored.split_last_chunk().is_some_and(|(value, checksum)| *checksum == of(key, value));
    if holds {
        stored.truncate(stored.len() - BYTES);
    }
    holds
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stored_form_is_fixed() {
        let stored = [0, 20, 2000].map(|len| hex::encode(of(b"mkey", &vec![7; len])));
        assert_eq!(stored, ["d367025650ed9f2a", "ddfed28202547311", "c7430203a6035b4c"]);
    }

    #[test]
    fn every_flipped_bit_of_a_value_or_its_key_is_seen() {
        let (key, mut stored) = (b"mkey".to_vec(), vec![7; 300]);
        add(&key, &mut stored);
        let flip = |bytes: &[u8], bit: usize| {
            let mut bytes = bytes.to_vec();
            bytes[bit / 8] ^= 1 << (bit % 8);
            bytes
        };
        assert!((0..stored.len() * 8).all(|bit| !remove(&key, &mut flip(&stored, bit))));
        assert!((8..key.len() * 8).all(|bit| !remove(&flip(&key, bit), &mut stored.clone())));
        assert!(remove(&key, &mut stored) && stored == [7; 300]);
    }
}
