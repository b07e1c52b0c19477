//! The Tailrace handler: a log engine, and the S2 and DynamoDB APIs over it.
//!
//! It is synchronous and keeps nothing between requests. [`handle`] answers one request, given an
//! [`Env`]. Only `app::component` knows that it runs as WebAssembly, so all else is tested natively.
//!
//! The layers, from the top, are `app`, `api`, `catalog`, `log` and `base`. Imports point down only.
//! This file gives the crate's public paths, which do not follow the folders.

mod api;
mod app;
mod base;
mod catalog;
pub mod log;

pub use api::http::exchange;
pub use app::blocking::handle;
#[cfg(not(target_arch = "wasm32"))]
pub use app::testing;
pub use base::{Clock, Deletes, Env, Settings, SettingsError, limits, store};

/// Answers requests without blocking: a wait is a value, and a waiting request is a small state.
pub mod steps {
    pub use crate::api::http::step::{Head, Step, Until, Wait, Wake};
    pub use crate::app::steps::{Parked, begin, begin_together, resume};
}

/// Delivers changes to functions, in turns that neither wait nor call out.
pub mod jobs {
    pub use crate::api::lambda::delivery::{
        Invocation, Outcome, Reply, Roster, Turn, Watch, Worker, roster, turn,
    };
    pub use crate::app::blocking::round::{Courier, Round};
}

/// The S2 API.
pub mod s2 {
    pub use crate::api::s2::wire::frame;
}

/// The DynamoDB and DynamoDB Streams APIs.
pub mod dynamodb {
    pub use crate::api::aws::{Class, Error, error};
    pub use crate::catalog::changes::ACCOUNT_ID;

    /// Tables and their items.
    pub mod tables {
        pub use crate::api::dynamodb::operations::call_on_tables as call;
    }

    /// Change streams, as tables write to them.
    pub mod streams {
        pub use crate::catalog::changes::{
            Change, Image, StreamRef, ViewType, close, create_from_json as create, record,
        };
        pub use crate::catalog::feeds::of_streams::claims as is_reserved_name;
    }
}
