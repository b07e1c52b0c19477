//! Writes answers. Stored items are JSON already, and go in unparsed.
//!
//! `serde_json`'s `RawValue` would do the same, but safe code can make one only by checking every byte.

use serde::Serialize;

use crate::api::aws::Error;

/// The body of a successful answer, or the error.
pub type Answer = Result<Vec<u8>, Error>;

/// A JSON object under construction.
#[derive(Default)]
pub struct Object(Vec<u8>);

impl Object {
    fn name(&mut self, name: &str) {
        self.0.push(if self.0.is_empty() { b'{' } else { b',' });
        write(&mut self.0, &name);
        self.0.push(b':');
    }

    pub fn with(mut self, name: &str, value: impl Serialize) -> Self {
        self.name(name);
        write(&mut self.0, &value);
        self
    }

    /// Adds the member if it has a value.
    pub fn with_some(self, name: &str, value: Option<impl Serialize>) -> Self {
        value.into_iter().fold(self, |object, value| object.with(name, value))
    }

    /// Adds the member if it has a value, which is JSON.
    pub fn with_json(mut self, name: &str, json: Option<impl AsRef<[u8]>>) -> Self {
        if let Some(json) = json {
            self.name(name);
            self.0.extend(json.as_ref());
        }
        self
    }

    pub fn finish(self) -> Vec<u8> {
        close(self.0, *b"{}")
    }
}

/// A JSON array under construction.
#[derive(Default)]
pub struct Array(Vec<u8>);

impl Array {
    pub fn push(&mut self, json: &[u8]) {
        self.0.push(if self.0.is_empty() { b'[' } else { b',' });
        self.0.extend(json);
    }

    pub fn finish(self) -> Vec<u8> {
        close(self.0, *b"[]")
    }
}

fn close(mut json: Vec<u8>, [opening, closing]: [u8; 2]) -> Vec<u8> {
    if json.is_empty() {
        json.push(opening);
    }
    json.push(closing);
    json
}

pub fn write(out: &mut Vec<u8>, value: &impl Serialize) {
    serde_json::to_writer(out, value).expect("our types have string keys, and a vector takes every write");
}

pub fn json(value: &impl Serialize) -> Vec<u8> {
    let mut out = Vec::with_capacity(128);
    write(&mut out, value);
    out
}
