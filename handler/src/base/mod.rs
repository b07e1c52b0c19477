//! What every layer stands on: the store and its transactions, time, settings, limits and the key layout.

pub mod caller;
mod clock;
pub mod due;
mod env;
pub mod findings;
pub mod format;
pub mod ids;
pub mod keyspace;
pub mod limits;
pub mod mac;
pub mod random;
mod settings;
pub mod store;
pub mod usage;

pub use clock::Clock;
pub use env::Env;
pub(crate) use env::clock_lead_key;
pub(crate) use settings::is_region;
pub use settings::{Deletes, Settings, SettingsError};
