//! A connection from Spin's pool: the format check, and rows as bytes.

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};

use spin_sdk::pg3::{Connection, DbValue, ParameterValue, PgError};
use tailrace_schema::is_older;
use tailrace_spin_provider::{Error, Value, check_format, malformed};

use crate::address;
use crate::errors::{is_read_only, maybe_written, not_connected, nothing_written};

thread_local! {
    static BORROWED: RefCell<Weak<Database>> = const { RefCell::new(Weak::new()) };
    static FORMAT_CHECKED: Cell<bool> = const { Cell::new(false) };
}

/// Dropping this gives the connection back, so a request that waits holds none.
pub struct Database(Connection);

impl Database {
    /// An instance never takes a second connection, for which it might wait for ever.
    pub fn borrow() -> Result<Rc<Self>, Error> {
        if let Some(database) = BORROWED.with_borrow(Weak::upgrade) {
            return Ok(database);
        }
        let url = spin_sdk::variables::get("database_url")
            .map_err(|error| Error::Failed(format!("the variable `database_url` cannot be read: {error}")))?;
        let url = address::for_spin(&url).map_err(|reason| {
            Error::Failed(format!("the variable `database_url` cannot be used: {reason}"))
        })?;
        let database = Rc::new(Self(Connection::open(&url).map_err(|error| not_connected(error, &url))?));
        if !FORMAT_CHECKED.get() {
            check_format(match database.version() {
                Ok(version) if !version.is_some_and(is_older) => version,
                _ => database.set_up()?,
            })?;
            FORMAT_CHECKED.set(true);
        }
        BORROWED.set(Rc::downgrade(&database));
        Ok(database)
    }

    fn version(&self) -> Result<Option<i64>, Error> {
        self.number("SELECT max(version)::bigint FROM tailrace_format")
    }

    /// Creates or upgrades the schema. Returns the version that the database records afterwards.
    fn set_up(&self) -> Result<Option<i64>, Error> {
        self.0.execute(tailrace_schema::POSTGRES, &[]).map_err(nothing_written)?;
        match self.number("SELECT to_regclass('tailrace_format')::oid::bigint")? {
            Some(_) => self.version(),
            None => Ok(None),
        }
    }

    fn number(&self, statement: &str) -> Result<Option<i64>, Error> {
        let rows = self.0.query(statement, &[]).map_err(nothing_written)?.rows;
        Ok(match rows.first().map(Vec::as_slice) {
            Some([DbValue::Int64(number)]) => Some(*number),
            _ => None,
        })
    }

    /// The rows of a function that changes no entry.
    pub fn read<const COLUMNS: usize>(
        &self,
        call: &str,
        parameters: &[ParameterValue],
    ) -> Result<Vec<[Value; COLUMNS]>, Error> {
        self.rows::<COLUMNS>(call, parameters).map_err(nothing_written)?.into_iter().map(bytes).collect()
    }

    pub fn write(&self, call: &str, parameters: &[ParameterValue]) -> Result<(), Error> {
        self.rows::<0>(call, parameters).map(drop).map_err(maybe_written)
    }

    /// Runs `tailrace_commit`. Returns the keys on which it met other writers, and whether any node listens.
    pub fn commit(&self, call: &str, parameters: &[ParameterValue]) -> Result<(Vec<Vec<u8>>, bool), Error> {
        let statement = format!(
            "SELECT contended, tailrace_has_listeners()::int::bigint
            FROM (SELECT) AS one LEFT JOIN {call} AS contended ON true"
        );
        let mut contended = Vec::new();
        for row in self.query(&statement, parameters).map_err(maybe_written)? {
            match row.as_slice() {
                [DbValue::DbNull, DbValue::Int64(listeners)] => return Ok((Vec::new(), *listeners > 0)),
                [DbValue::Binary(key), _] => contended.push(key.clone()),
                _ => return Err(malformed()),
            }
        }
        if contended.is_empty() { Err(malformed()) } else { Ok((contended, false)) }
    }

    /// A connection to a server that is no longer the primary is ended, or Spin's pool would lend it for ever.
    fn query(&self, statement: &str, parameters: &[ParameterValue]) -> Result<Vec<Vec<DbValue>>, PgError> {
        let answer = self.0.query(statement, parameters);
        if answer.as_ref().is_err_and(is_read_only) {
            _ = self.0.execute("SELECT pg_terminate_backend(pg_backend_pid())", &[]);
        }
        Ok(answer?.rows)
    }

    /// Spin 4.0 never returns from a query that has no rows, as it waits for the first to learn the columns.
    /// The outer join gives an empty result one row, which is told by its lack of a number.
    fn rows<const COLUMNS: usize>(
        &self,
        call: &str,
        parameters: &[ParameterValue],
    ) -> Result<Vec<Vec<DbValue>>, PgError> {
        let columns = if COLUMNS == 0 { "ordinality" } else { "*" };
        let statement = format!(
            "SELECT {columns} FROM (SELECT) AS one LEFT JOIN {call} WITH ORDINALITY AS found ON true"
        );
        let mut rows = self.query(&statement, parameters)?;
        rows.retain_mut(|row| matches!(row.pop(), Some(DbValue::Int64(_))));
        Ok(rows)
    }
}

/// Packs a `bytea[]`, for which Spin has no parameter type, as `tailrace_list` takes it.
pub fn list<'a>(items: impl Iterator<Item = Option<&'a Vec<u8>>>) -> ParameterValue {
    let mut packed = Vec::new();
    for item in items {
        // A `usize` has 32 bits here.
        packed.extend(item.map_or(0, |bytes| bytes.len() + 1).to_be_bytes());
        packed.extend_from_slice(item.map_or(&[], Vec::as_slice));
    }
    ParameterValue::Binary(packed)
}

fn bytes<const COLUMNS: usize>(row: Vec<DbValue>) -> Result<[Value; COLUMNS], Error> {
    let column = |value| match value {
        DbValue::Binary(bytes) => Ok(Some(bytes)),
        DbValue::DbNull => Ok(None),
        _ => Err(malformed()),
    };
    row.into_iter().map(column).collect::<Result<Vec<_>, _>>()?.try_into().map_err(|_| malformed())
}
