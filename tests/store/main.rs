//! The store contract, on every store.
