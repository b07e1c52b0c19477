//! The operations on basins, streams and tokens, and the tasks that finish their work.

pub mod apply;
pub mod basin;
pub mod basins;
pub mod delete_on_empty;
pub mod deletion;
pub mod empty_check;
pub mod feeds;
mod init_text;
mod listing;
pub mod locations;
pub mod metrics;
pub mod overview;
mod provision;
pub mod streams;
mod subject;
pub mod token_expiry;
pub mod tokens;
