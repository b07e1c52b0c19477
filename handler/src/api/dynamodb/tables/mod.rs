//! Tables and their items. Each module imports only those below it in this list.
//!
//! | Module | Job |
//! |---|---|
//! | `seed` | the tables and items of an init file |
//! | `partiql` | statements, which it compiles to what `data` carries out |
//! | `control`, `data` | the operations on tables, and those on items |
//! | `audit` | checking what is stored |
//! | `write` | changing items, for a client or for the sweep |
//! | `consumed` | the capacity that a request used |
//! | `stored` | what is stored, and under which keys |
//! | `wire` | the JSON of requests and answers |
//! | `expression` | conditions, updates and projections |
//! | `value` | attribute values |

pub(crate) mod audit;
mod consumed;
pub mod control;
pub mod data;
mod expression;
pub mod partiql;
pub mod seed;
mod stored;
mod value;
pub mod wire;
mod write;

use self::data::receipts;
use self::stored::keys::Subject;
pub(crate) use self::stored::keys::TASK;
use self::write::{expiry, jobs};
use crate::base::Env;
use crate::base::due::Progress;
use crate::base::store::{StoreError, Tx};

pub(crate) fn run_task(env: &Env, tx: &mut Tx, subject: &[u8]) -> Result<Progress, StoreError> {
    match Subject::parse(subject)? {
        Subject::Job(id) => jobs::step(env, tx, id),
        Subject::Expiry { ttl_id, table, place } => expiry::expire(tx, ttl_id, table, place),
        Subject::Token(token) => receipts::forget_token(tx, token).map(|()| Progress::Done),
    }
}
