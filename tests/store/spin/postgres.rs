//! `spin:postgres/postgres@3.0.0` and Spin's variables. As in Spin, a statement is prepared at each call, a
//! connection is lent on without a rollback, and an error is only text: of a statement the debug form, and
//! of a connection the message.

use std::sync::Mutex;

use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, NoTls, Row};
use wasmtime::component::{Linker, Resource, ResourceType};
use wasmtime::{StoreContextMut, bail};

use self::bindings::spin::postgres::postgres::{DbValue, Error, ParameterValue, RowSet, VariableError};
use super::Platform;
use crate::host::TOKIO;

mod bindings {
    wasmtime::component::bindgen!({
        inline: "
            package spin:postgres@3.0.0;
            interface postgres {
                variant error {
                    connection-failed(string), bad-parameter(string), query-failed(string),
                    value-conversion-failed(string), other(string),
                }
                enum db-data-type {
                    boolean, int8, int16, int32, int64, floating32, floating64, str, binary,
                    date, time, datetime, timestamp, other,
                }
                variant parameter-value {
                    boolean(bool), int8(s8), int16(s16), int32(s32), int64(s64), floating32(f32), floating64(f64),
                    str(string), binary(list<u8>), date(tuple<s32, u8, u8>), time(tuple<u8, u8, u8, u32>),
                    datetime(tuple<s32, u8, u8, u8, u8, u8, u32>), timestamp(s64), db-null,
                }
                variant db-value {
                    boolean(bool), int8(s8), int16(s16), int32(s32), int64(s64), floating32(f32), floating64(f64),
                    str(string), binary(list<u8>), date(tuple<s32, u8, u8>), time(tuple<u8, u8, u8, u32>),
                    datetime(tuple<s32, u8, u8, u8, u8, u8, u32>), timestamp(s64), db-null, unsupported,
                }
                record column { name: string, data-type: db-data-type }
                record row-set { columns: list<column>, rows: list<list<db-value>> }
                variant variable-error { invalid-name(string), undefined(string), provider(string), other(string) }
            }
            world types { import postgres; }
        ",
    });
}

type Context<'a> = StoreContextMut<'a, Platform>;
type Call = (Resource<Client>, String, Vec<ParameterValue>);

/// Idle connections and their URLs. The oldest are closed, as those are of tests that have ended.
static POOL: Mutex<Vec<(String, Client)>> = Mutex::new(Vec::new());
const POOL_SIZE: usize = 32;

pub fn add_to_linker(linker: &mut Linker<Platform>) -> wasmtime::Result<()> {
    linker.instance("fermyon:spin/variables@2.0.0")?.func_wrap(
        "get",
        |context: Context, (name,): (String,)| {
            let url = context.data().location.clone();
            Ok((if name == "database_url" { Ok(url) } else { Err(VariableError::Undefined(name)) },))
        },
    )?;

    let mut postgres = linker.instance("spin:postgres/postgres@3.0.0")?;
    postgres.resource("connection", ResourceType::host::<Client>(), |mut context, id| {
        let (platform, mut pool) = (context.data_mut(), POOL.lock().unwrap());
        pool.insert(0, (platform.location.clone(), platform.table.delete(Resource::new_own(id))?));
        pool.truncate(POOL_SIZE);
        Ok(())
    })?;
    postgres.func_wrap("[static]connection.open", |mut context: Context, (url,): (String,)| match borrow(
        &url,
    ) {
        Ok(client) => Ok((Ok(context.data_mut().table.push(client)?),)),
        Err(error) => Ok((Err(Error::ConnectionFailed(format!("{url}: {:?}", anyhow::Error::new(error)))),)),
    })?;
    postgres.func_wrap("[method]connection.query", |context: Context, call: Call| {
        let rows = query(&context, call)?;
        if rows.as_ref().is_ok_and(Vec::is_empty) {
            bail!("Spin 4.0 would never return from this query, which has no rows");
        }
        Ok((rows.map(|rows| RowSet { columns: Vec::new(), rows: rows.iter().map(values).collect() }),))
    })?;
    postgres.func_wrap("[method]connection.execute", |context: Context, call: Call| {
        Ok((query(&context, call)?.map(|rows| rows.len() as u64),))
    })
}

fn borrow(url: &str) -> Result<Client, tokio_postgres::Error> {
    let idle =
        POOL.lock().unwrap().extract_if(.., |(other, client)| other == url && !client.is_closed()).next();
    if let Some((_, client)) = idle {
        return Ok(client);
    }
    let (client, connection) = TOKIO.block_on(tokio_postgres::connect(url, NoTls))?;
    TOKIO.spawn(connection);
    Ok(client)
}

fn query(
    context: &Context,
    (this, statement, parameters): Call,
) -> wasmtime::Result<Result<Vec<Row>, Error>> {
    let mut list = Vec::<&(dyn ToSql + Sync)>::new();
    for parameter in &parameters {
        list.push(match parameter {
            ParameterValue::Boolean(value) => value,
            ParameterValue::Int64(value) => value,
            ParameterValue::Str(value) => value,
            ParameterValue::Binary(value) => value,
            other => bail!("this test does not implement {other:?}"),
        });
    }
    let rows = TOKIO.block_on(context.data().table.get(&this)?.query(&statement, &list));
    Ok(rows.map_err(|error| Error::QueryFailed(format!("{error:?}"))))
}

fn values(row: &Row) -> Vec<DbValue> {
    let value = |column: usize| match *row.columns()[column].type_() {
        Type::BYTEA => row.get::<_, Option<_>>(column).map(DbValue::Binary),
        Type::INT8 => row.get::<_, Option<_>>(column).map(DbValue::Int64),
        _ => Some(DbValue::Unsupported),
    };
    (0..row.len()).map(|column| value(column).unwrap_or(DbValue::DbNull)).collect()
}
