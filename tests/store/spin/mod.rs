//! Runs a store component for Spin under wasmtime, on test implementations of Spin's imports.

mod cases;
mod postgres;
mod sqlite;

use std::sync::{Arc, LazyLock, Mutex};

use handler::store::{Entry, Range, Scan, Store, StoreError, Transaction, Value, Writes};
use wasmtime::component::{Component, Linker, ResourceAny, ResourceTable};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

use self::bindings::ProviderPre;
use self::bindings::exports::tailrace::store::store as wit;
use crate::host::owned;
use crate::site::Client;

mod bindings {
    wasmtime::component::bindgen!({ path: "../wit", world: "provider" });
}

static SQLITE: LazyLock<ProviderPre<Platform>> =
    LazyLock::new(|| load(include_bytes!(concat!(env!("OUT_DIR"), "/store_sqlite.cwasm"))));
static POSTGRES: LazyLock<ProviderPre<Platform>> =
    LazyLock::new(|| load(include_bytes!(concat!(env!("OUT_DIR"), "/store_postgres.cwasm"))));

fn load(precompiled: &[u8]) -> ProviderPre<Platform> {
    let engine = tailrace::runtime::engine().unwrap();
    #[allow(unsafe_code, reason = "the machine code is our own build's")]
    let component = unsafe { Component::deserialize(&engine, precompiled).unwrap() };
    let mut linker = Linker::new(&engine);
    wasmtime_wasi::p2::add_to_linker_sync(&mut linker).unwrap();
    sqlite::add_to_linker(&mut linker).unwrap();
    postgres::add_to_linker(&mut linker).unwrap();
    ProviderPre::new(linker.instantiate_pre(&component).unwrap()).unwrap()
}

/// Sees each SQLite statement once it has run, and may turn its answer into an error with this text.
type Tap = Box<dyn FnMut(&str) -> Option<String> + Send>;

/// What Spin is to one instance.
pub struct Platform {
    location: String,
    /// SQLite behaves as a libSQL server does.
    remote: bool,
    tap: Tap,
    /// At the first statement with this start, the server rolls back, and refuses that connection with this text.
    gives_up: Option<(&'static str, &'static str)>,
    given_up: Option<(u32, &'static str)>,
    wasi: WasiCtx,
    table: ResourceTable,
}

impl Platform {
    pub fn sqlite(location: String, remote: bool) -> Self {
        let wasi = WasiCtx::builder().inherit_stderr().build();
        Self {
            location,
            remote,
            tap: Box::new(|_| None),
            gives_up: None,
            given_up: None,
            wasi,
            table: ResourceTable::new(),
        }
    }

    pub fn postgres(url: String) -> Self {
        Self::sqlite(url, true)
    }
}

impl WasiView for Platform {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.table }
    }
}

type Instance = wasmtime::Store<Platform>;

pub struct SpinStore {
    instance: Mutex<Instance>,
    exports: bindings::Provider,
}

impl SpinStore {
    pub fn client(platform: Platform) -> Client {
        let template = if tailrace::store::is_postgres(&platform.location) { &POSTGRES } else { &SQLITE };
        let mut instance = Instance::new(template.engine(), platform);
        // Nothing advances this engine's epoch.
        instance.set_epoch_deadline(1);
        let exports = template.instantiate(&mut instance).unwrap();
        Client(Arc::new(Self { instance: Mutex::new(instance), exports }))
    }

    fn call<T>(&self, call: impl FnOnce(&wit::Guest, &mut Instance) -> wasmtime::Result<T>) -> T {
        call(self.exports.tailrace_store_store(), &mut self.instance.lock().unwrap()).expect("it trapped")
    }
}

impl Store for SpinStore {
    fn get_many(&self, keys: &[&[u8]]) -> Result<Vec<Value>, StoreError> {
        self.call(|store, instance| store.call_get(instance, &owned(keys))).map_err(error)
    }

    fn scan(&self, scan: &Scan) -> Result<Vec<Entry>, StoreError> {
        let (range, Scan { reverse, max_entries, max_bytes, .. }) = (range(scan.range.clone()), scan);
        let entries = self
            .call(|store, instance| store.call_scan(instance, &range, *reverse, *max_entries, *max_bytes));
        Ok(entries
            .map_err(error)?
            .into_iter()
            .map(|wit::Entry { key, value }| Entry { key, value })
            .collect())
    }

    fn watch(&self, key: &[u8], seen: Option<&[u8]>, timeout_ms: u32) -> Result<Value, StoreError> {
        let (key, seen) = (key.to_vec(), seen.map(Vec::from));
        self.call(|store, instance| store.call_watch(instance, &key, seen.as_ref(), timeout_ms))
            .map_err(error)
    }

    fn begin(&self, conflicts: u32) -> Box<dyn Transaction + '_> {
        let handle = self.call(|store, instance| store.transaction().call_constructor(instance, conflicts));
        Box::new(SpinTransaction { store: self, handle: Some(handle) })
    }

    fn count(&self, deltas: &[(Vec<u8>, i64)]) {
        self.call(|store, instance| store.call_count(instance, deltas));
    }

    fn draining(&self) -> bool {
        self.call(|store, instance| store.call_draining(instance))
    }
}

struct SpinTransaction<'a> {
    store: &'a SpinStore,
    handle: Option<ResourceAny>,
}

impl Transaction for SpinTransaction<'_> {
    fn get_many(&mut self, keys: &[&[u8]]) -> Result<Vec<Value>, StoreError> {
        let (handle, keys) = (self.handle.unwrap(), owned(keys));
        self.store
            .call(|store, instance| store.transaction().call_get(instance, handle, &keys))
            .map_err(error)
    }

    fn commit(mut self: Box<Self>, writes: Writes) -> Result<(), StoreError> {
        let handle = self.handle.take().unwrap();
        let writes = wit::Writes {
            range_deletes: writes.range_deletes.into_iter().map(range).collect(),
            deletes: writes.deletes,
            puts: writes.puts.into_iter().map(|Entry { key, value }| wit::Entry { key, value }).collect(),
        };
        self.store
            .call(|store, instance| store.transaction().call_commit(instance, handle, &writes))
            .map_err(error)
    }
}

impl Drop for SpinTransaction<'_> {
    fn drop(&mut self) {
        if let (Some(handle), Ok(mut instance)) = (self.handle, self.store.instance.lock()) {
            handle.resource_drop(&mut *instance).unwrap();
        }
    }
}

fn range(Range { start, end }: Range) -> wit::Range {
    wit::Range { start, end }
}

fn error(error: wit::Error) -> StoreError {
    match error {
        wit::Error::Conflict => StoreError::Conflict,
        wit::Error::Busy(reason) => StoreError::Busy(reason),
        wit::Error::Failed(reason) => StoreError::Failed(reason),
    }
}
