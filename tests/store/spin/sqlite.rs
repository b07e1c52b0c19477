//! `fermyon:spin/sqlite@2.0.0` on a file. As in Spin, each `open` is a connection with SQLite's defaults,
//! a call runs one statement, and every failure is only a text.
//!
//! A remote database refuses pragmas, and its `changes()` and `last_insert_rowid()` are of no use.

use rusqlite::types::Value as Sql;
use rusqlite::{Connection, params_from_iter};
use wasmtime::StoreContextMut;
use wasmtime::component::{Linker, Resource, ResourceType};

use self::bindings::fermyon::spin::sqlite::{Error, QueryResult, RowResult, Value};
use super::Platform;

mod bindings {
    wasmtime::component::bindgen!({
        inline: "
            package fermyon:spin@2.0.0;
            interface sqlite {
                variant error { no-such-database, access-denied, invalid-connection, database-full, io(string) }
                variant value { integer(s64), real(f64), text(string), blob(list<u8>), null }
                record row-result { values: list<value> }
                record query-result { columns: list<string>, rows: list<row-result> }
            }
            world types { import sqlite; }
        ",
    });
}

type Context<'a> = StoreContextMut<'a, Platform>;

pub fn add_to_linker(linker: &mut Linker<Platform>) -> wasmtime::Result<()> {
    let mut sqlite = linker.instance("fermyon:spin/sqlite@2.0.0")?;
    sqlite.resource("connection", ResourceType::host::<Connection>(), |mut context, id| {
        context.data_mut().given_up.take_if(|(connection, _)| *connection == id);
        Ok(context.data_mut().table.delete(Resource::<Connection>::new_own(id)).map(drop)?)
    })?;
    sqlite.func_wrap("[static]connection.open", |mut context: Context, (label,): (String,)| {
        let platform = context.data_mut();
        if label != "default" {
            return Ok((Err(Error::AccessDenied),));
        }
        let connection = Connection::open(&platform.location)?;
        if platform.remote {
            // The server keeps its file so. This is left to whoever creates the file, which may be busy.
            if std::fs::metadata(&platform.location)?.len() == 0 {
                _ = connection.execute_batch("PRAGMA journal_mode = WAL");
            }
            connection.busy_timeout(std::time::Duration::ZERO)?;
        }
        Ok((Ok(platform.table.push(connection)?),))
    })?;
    sqlite.func_wrap(
        "[method]connection.execute",
        |mut context: Context, (this, statement, parameters): (Resource<Connection>, String, Vec<Value>)| {
            let platform = context.data_mut();
            if let Some((_, text)) = platform.gives_up.take_if(|(start, _)| statement.starts_with(*start)) {
                _ = platform.table.get(&this)?.execute_batch("ROLLBACK");
                platform.given_up = Some((this.rep(), text));
            }
            if let Some((_, text)) = platform.given_up.filter(|(connection, _)| *connection == this.rep()) {
                return Ok((Err(Error::Io(text.into())),));
            }
            let is_local_only = ["pragma", "changes()", "last_insert_rowid()"]
                .iter()
                .any(|word| statement.to_lowercase().contains(word));
            let result = if platform.remote && is_local_only {
                Err("SQL_PARSE_ERROR: unsupported statement".to_owned())
            } else {
                execute(platform.table.get(&this)?, &statement, parameters).map_err(|error| error.to_string())
            };
            Ok(((platform.tap)(&statement).map_or(result, Err).map_err(Error::Io),))
        },
    )
}

fn execute(
    connection: &Connection,
    statement: &str,
    parameters: Vec<Value>,
) -> rusqlite::Result<QueryResult> {
    let mut statement = connection.prepare(statement)?;
    let columns: Vec<String> = statement.column_names().map(Into::into).collect();
    let parameters = parameters.into_iter().map(|value| match value {
        Value::Integer(number) => Sql::Integer(number),
        Value::Real(number) => Sql::Real(number),
        Value::Text(text) => Sql::Text(text),
        Value::Blob(bytes) => Sql::Blob(bytes),
        Value::Null => Sql::Null,
    });
    let value = |value| match value {
        Sql::Integer(number) => Value::Integer(number),
        Sql::Real(number) => Value::Real(number),
        Sql::Text(text) => Value::Text(text),
        Sql::Blob(bytes) => Value::Blob(bytes),
        Sql::Null => Value::Null,
    };
    let rows = statement.query_map(params_from_iter(parameters), |row| {
        let values = (0..columns.len()).map(|column| row.get(column).map(value));
        Ok(RowResult { values: values.collect::<Result<_, _>>()? })
    })?;
    Ok(QueryResult { rows: rows.collect::<Result<_, _>>()?, columns })
}
