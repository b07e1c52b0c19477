//! What the store components for Spin share: the bindings of `wit/store.wit`, and a `watch` that polls.

#![cfg(target_arch = "wasm32")]

use std::time::{Duration, Instant};

pub use bindings::exports::tailrace::store::store::{Entry, Error, Guest, GuestTransaction, Range, Writes};
use tailrace_schema::FORMAT_VERSION;

#[allow(unsafe_code, reason = "the generated bindings need it")]
pub mod bindings {
    wit_bindgen::generate!({
        path: "../../../wit",
        world: "provider",
        pub_export_macro: true,
        default_bindings_module: "tailrace_spin_provider::bindings",
    });
}

/// The exported resource, which wraps a component's own `GuestTransaction`.
pub type Handle = bindings::exports::tailrace::store::store::Transaction;
pub type Value = Option<Vec<u8>>;

const FIRST_PAUSE: Duration = Duration::from_millis(2);
const LONGEST_PAUSE: Duration = Duration::from_millis(50);

/// Reads a key until it differs from `seen`. Spin has no call by which one instance can wake another.
pub fn poll<S: Guest>(key: Vec<u8>, seen: Value, timeout_ms: u32) -> Result<Value, Error> {
    let deadline = Instant::now() + Duration::from_millis(timeout_ms.into());
    let mut pause = FIRST_PAUSE;
    loop {
        let value = S::get(vec![key.clone()])?.pop().flatten();
        let left = deadline.saturating_duration_since(Instant::now());
        if value != seen || left.is_zero() {
            return Ok(value);
        }
        std::thread::sleep(pause.min(left));
        pause = (pause * 3 / 2).min(LONGEST_PAUSE);
    }
}

/// Accepts the version that a database records. `None` is a database that has tables but records none.
pub fn check_format(version: Option<i64>) -> Result<(), Error> {
    match version {
        Some(FORMAT_VERSION) => Ok(()),
        Some(version) if version > FORMAT_VERSION => Err(Error::Failed(format!(
            "the database was written by a newer Tailrace: its format is {version}, and this one reads {FORMAT_VERSION}"
        ))),
        _ => Err(Error::Failed("the database is not a Tailrace database: it holds other tables".into())),
    }
}

/// The error for a row that the schema cannot have produced.
pub fn malformed() -> Error {
    Error::Failed("the database answered with a row of the wrong shape".into())
}
