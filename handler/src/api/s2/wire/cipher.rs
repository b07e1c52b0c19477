//! Encryption of records, under a key that the client brings with each request and that is never kept.
//!
//! A sealed record is a random nonce, the encrypted fields and a 16-byte tag. The tag also covers the
//! log's id and the record's number, so a record cannot be passed off as another.

use aegis::aegis256::Aegis256;
use aes_gcm::{AeadInOut, Aes256Gcm, KeyInit};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};

use super::error::{Code, Error, Result};
use crate::catalog::streams::Cipher;
use crate::log::LogId;

const TAG_BYTES: usize = 16;
const AEGIS_NONCE_BYTES: usize = 32;
const GCM_NONCE_BYTES: usize = 12;
/// Beyond this many random nonces under one key, GCM's are too likely to repeat.
const GCM_MAX_RECORDS: u64 = 1 << 32;
/// The length of 32 bytes in base64.
const MAX_KEY_CHARS: usize = 44;

/// The value of `s2-encryption-key`. Only a stream with a cipher looks into it.
#[derive(Serialize, Deserialize)]
pub struct KeyText(String);

impl KeyText {
    pub fn from_header(value: &str) -> Result<Self, String> {
        let text = value.trim();
        let fits = (1..=MAX_KEY_CHARS).contains(&text.len());
        fits.then(|| Self(text.into()))
            .ok_or_else(|| "expected 32 bytes in base64, at most 44 characters".into())
    }
}

/// A key made ready for one stream.
pub struct StreamKey {
    log: LogId,
    key: Key,
}

enum Key {
    Aegis([u8; 32]),
    Gcm(Box<Aes256Gcm>),
}

impl StreamKey {
    /// Returns `None` for a stream without a cipher, whatever the key.
    pub fn new(log: LogId, cipher: Option<Cipher>, text: Option<&KeyText>) -> Result<Option<Self>> {
        let Some(cipher) = cipher else { return Ok(None) };
        let refuse = |problem: &str, detail: &str| {
            Code::BadHeader.with(format!("{problem} for stream cipher '{}'{detail}", cipher.name()))
        };
        let KeyText(text) = text.ok_or_else(|| refuse("missing encryption key", ""))?;
        let bytes =
            STANDARD.decode(text).map_err(|_| refuse("invalid encryption key", ": invalid base64"))?;
        let bytes = <[u8; 32]>::try_from(bytes)
            .map_err(|bytes| refuse("invalid encryption key length", &format!(": {}", bytes.len())))?;
        let key = match cipher {
            Cipher::Aegis256 => Key::Aegis(bytes),
            Cipher::Aes256Gcm => Key::Gcm(Box::new(Aes256Gcm::new(&bytes.into()))),
        };
        Ok(Some(Self { log, key }))
    }

    /// Refuses to seal a record with this number, if it is past the cipher's safe limit.
    pub fn check_seq_num(&self, seq_num: u64) -> Result<()> {
        if matches!(self.key, Key::Gcm(_)) && seq_num >= GCM_MAX_RECORDS {
            return Err(Code::Invalid.with("a stream with the cipher aes-256-gcm takes at most 2^32 records"));
        }
        Ok(())
    }

    /// Puts the sealed form of `fields` in `sealed`.
    pub fn seal(&self, seq_num: u64, fields: &[u8], nonces: &mut Nonces, sealed: &mut Vec<u8>) -> Result<()> {
        let place = self.place(seq_num);
        let mut stage = |nonce: &[u8]| {
            sealed.clear();
            sealed.extend_from_slice(nonce);
            sealed.extend_from_slice(fields);
        };
        let tag: [u8; TAG_BYTES] = match &self.key {
            Key::Aegis(key) => {
                let nonce = nonces.take::<AEGIS_NONCE_BYTES>()?;
                stage(&nonce);
                Aegis256::<TAG_BYTES>::new(key, &nonce).encrypt_in_place(&mut sealed[nonce.len()..], &place)
            }
            Key::Gcm(key) => {
                let nonce = nonces.take::<GCM_NONCE_BYTES>()?;
                stage(&nonce);
                key.encrypt_inout_detached(&nonce.into(), &place, (&mut sealed[nonce.len()..]).into())
                    .map_err(|_| Code::Other.with("record encryption failed"))?
                    .into()
            }
        };
        sealed.extend_from_slice(&tag);
        Ok(())
    }

    /// Puts the fields of a sealed record in `fields`.
    pub fn open(&self, seq_num: u64, sealed: &[u8], fields: &mut Vec<u8>) -> Result<()> {
        let place = self.place(seq_num);
        let mut open = || {
            let (rest, tag) = sealed.split_last_chunk::<TAG_BYTES>()?;
            match &self.key {
                Key::Aegis(key) => {
                    let (nonce, text) = rest.split_first_chunk::<AEGIS_NONCE_BYTES>()?;
                    text.clone_into(fields);
                    Aegis256::<TAG_BYTES>::new(key, nonce).decrypt_in_place(fields, tag, &place).ok()
                }
                Key::Gcm(key) => {
                    let (nonce, text) = rest.split_first_chunk::<GCM_NONCE_BYTES>()?;
                    text.clone_into(fields);
                    key.decrypt_inout_detached(nonce.into(), &place, (&mut fields[..]).into(), tag.into())
                        .ok()
                }
            }
        };
        open().ok_or_else(decryption_failed)
    }

    fn place(&self, seq_num: u64) -> [u8; 16] {
        (u128::from(self.log.0) << 64 | u128::from(seq_num)).to_be_bytes()
    }
}

pub fn decryption_failed() -> Error {
    Code::DecryptionFailed.with("record decryption failed")
}

/// Random bytes, fetched for several records at once, since each fetch is a call to the host.
#[derive(Default)]
pub struct Nonces(Vec<u8>);

impl Nonces {
    const FETCH_BYTES: usize = 512;

    fn take<const N: usize>(&mut self) -> Result<[u8; N]> {
        if self.0.len() < N {
            self.0 = random::<{ Self::FETCH_BYTES }>()?.to_vec();
        }
        let (mut nonce, left) = ([0; N], self.0.len() - N);
        nonce.copy_from_slice(&self.0[left..]);
        self.0.truncate(left);
        Ok(nonce)
    }
}

pub fn random<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(|error| Code::Other.with(format!("no random numbers: {error}")))?;
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    fn key(cipher: Cipher, log: u64, byte: u8) -> StreamKey {
        let text = STANDARD.encode([byte; 32]);
        StreamKey::new(LogId(log), Some(cipher), Some(&KeyText(text))).unwrap().unwrap()
    }

    #[test]
    fn a_record_opens_only_with_its_key_in_its_own_place() {
        for cipher in [Cipher::Aegis256, Cipher::Aes256Gcm] {
            let (mut sealed, mut fields) = (Vec::new(), Vec::new());
            key(cipher, 1, 7).seal(5, b"secret", &mut Nonces::default(), &mut sealed).unwrap();
            for (log, byte, seq_num, len) in
                [(2, 7, 5, 0), (1, 8, 5, 0), (1, 7, 6, 0), (1, 7, 5, 1), (1, 7, 5, 30)]
            {
                let opened = key(cipher, log, byte).open(seq_num, &sealed[len..], &mut fields);
                assert_eq!(opened, Err(decryption_failed()));
            }
            key(cipher, 1, 7).open(5, &sealed, &mut fields).unwrap();
            assert_eq!(fields, b"secret");
        }
    }

    #[test]
    fn nonces_do_not_repeat_across_fetches() {
        let mut nonces = Nonces::default();
        let seen: BTreeSet<_> = (0..1000).map(|_| nonces.take::<GCM_NONCE_BYTES>().unwrap()).collect();
        assert_eq!(seen.len(), 1000);
    }

    #[test]
    fn only_gcm_limits_the_number_of_records() {
        assert!(key(Cipher::Aes256Gcm, 1, 7).check_seq_num(GCM_MAX_RECORDS - 1).is_ok());
        assert_eq!(key(Cipher::Aes256Gcm, 1, 7).check_seq_num(GCM_MAX_RECORDS).unwrap_err().status(), 422);
        assert!(key(Cipher::Aegis256, 1, 7).check_seq_num(u64::MAX).is_ok());
    }
}
