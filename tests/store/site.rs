//! A fresh database of any kind, and clients of it, all behind the handler's `Store` trait.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::{Duration, Instant};

use handler::store::{Entry, MemoryStore, Range, Store, StoreError, Transaction, Value, Writes};
use tailrace_test_databases::Database;
use tailrace_test_postgres::Postgres;
use tempfile::TempDir;

use crate::host::HostStore;
use crate::spin::{Platform, SpinStore};

static POSTGRES: LazyLock<Option<Postgres>> = LazyLock::new(Postgres::start);
static MONGODB: LazyLock<Option<Database>> = LazyLock::new(|| Database::start("mongodb"));
static CASSANDRA: LazyLock<Option<Database>> = LazyLock::new(|| Database::start("cassandra"));

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Memory,
    HostMemory,
    HostSqlite,
    HostPostgres,
    HostMongodb,
    HostCassandra,
    SpinSqlite,
    SpinLibsql,
    SpinPostgres,
}

pub struct Site {
    kind: Kind,
    /// A path or a URL.
    pub location: String,
    /// The stores that clients share. Under Spin there are none, as each client is an instance.
    nodes: Mutex<Vec<Arc<dyn Store + Send + Sync>>>,
    clients: AtomicUsize,
    _folder: TempDir,
}

impl Site {
    /// `None` if it needs a database server that is not installed.
    pub fn new(kind: Kind) -> Option<Self> {
        let folder = tempfile::tempdir().unwrap();
        let location = match kind {
            Kind::HostPostgres | Kind::SpinPostgres => POSTGRES.as_ref()?.new_database(),
            Kind::HostMongodb => MONGODB.as_ref()?.new_database(),
            Kind::HostCassandra => CASSANDRA.as_ref()?.new_database(),
            Kind::HostMemory => ":memory:".into(),
            _ => folder.path().join("store.db").to_str().unwrap().to_owned(),
        };
        Some(Self { kind, location, nodes: Mutex::default(), clients: AtomicUsize::new(0), _folder: folder })
    }

    /// A second fresh database of the same kind.
    pub fn another(&self) -> Self {
        Self::new(self.kind).unwrap()
    }

    /// What one request has. With our host on PostgreSQL and on MongoDB, clients alternate between two nodes.
    pub fn client(&self) -> Client {
        self.try_client().unwrap()
    }

    pub fn try_client(&self) -> Result<Client, StoreError> {
        let location = self.location.clone();
        let node_count = match self.kind {
            Kind::SpinSqlite => return Ok(SpinStore::client(Platform::sqlite(location, false))),
            Kind::SpinLibsql => return Ok(SpinStore::client(Platform::sqlite(location, true))),
            Kind::SpinPostgres => return Ok(SpinStore::client(Platform::postgres(location))),
            Kind::HostPostgres | Kind::HostMongodb => 2,
            Kind::Memory | Kind::HostMemory | Kind::HostSqlite | Kind::HostCassandra => 1,
        };
        let mut nodes = self.nodes.lock().unwrap();
        while nodes.len() < node_count {
            nodes.push(match self.kind {
                Kind::Memory => Arc::new(MemoryStore::default()),
                _ => Arc::new(HostStore::open(&location)?),
            });
        }
        Ok(Client(nodes[self.clients.fetch_add(1, Ordering::Relaxed) % node_count].clone()))
    }

    /// Closes the stores, once their clients are gone.
    pub fn shut_down(&self) {
        self.nodes.lock().unwrap().clear();
    }

    /// Whether a transaction keeps other writers waiting, where the rest let it meet a conflict.
    pub fn locks(&self) -> bool {
        matches!(self.kind, Kind::SpinSqlite | Kind::SpinLibsql)
    }

    fn postgres(&self) -> Option<&Postgres> {
        tailrace::store::is_postgres(&self.location).then(|| POSTGRES.as_ref()).flatten()
    }

    fn other_server(&self) -> Option<&Database> {
        match self.kind {
            Kind::HostMongodb => MONGODB.as_ref(),
            Kind::HostCassandra => CASSANDRA.as_ref(),
            _ => None,
        }
    }

    /// Runs SQL, or what the database has in its place, behind the store's back. SQLite's rows are not returned.
    pub fn sql(&self, sql: &str) -> String {
        if let Some(server) = self.other_server() {
            return server.ask(&self.location, sql);
        }
        let Some(postgres) = self.postgres() else {
            rusqlite::Connection::open(&self.location).unwrap().execute_batch(sql).unwrap();
            return String::new();
        };
        postgres.sql(&self.location, sql)
    }

    /// The version of the schema.
    pub fn version(&self) -> i64 {
        let sql = "SELECT version FROM tailrace_format";
        if self.postgres().is_some() {
            return self.sql(sql).parse().unwrap();
        }
        rusqlite::Connection::open(&self.location).unwrap().query_row(sql, [], |row| row.get(0)).unwrap()
    }

    /// Something that changes if the database is written to.
    pub fn fingerprint(&self) -> Vec<u8> {
        if let Some(server) = self.other_server() {
            return server.fingerprint(&self.location).into_bytes();
        }
        if self.postgres().is_none() {
            let files = ["", "-wal"].map(|suffix| std::fs::read(format!("{}{suffix}", self.location)));
            return files.into_iter().flatten().flatten().collect();
        }
        let sql =
            "SELECT relname, pg_relation_size(oid) FROM pg_class WHERE relnamespace = 'public'::regnamespace
            UNION ALL SELECT proname, 0 FROM pg_proc WHERE pronamespace = 'public'::regnamespace ORDER BY 1";
        self.sql(sql).into_bytes()
    }
}

pub struct Client(pub Arc<dyn Store + Send + Sync>);

impl std::ops::Deref for Client {
    type Target = dyn Store + Send + Sync;

    fn deref(&self) -> &Self::Target {
        &*self.0
    }
}

impl Client {
    /// Retries as the handler does. Returns how many attempts ended in a conflict.
    pub fn transact(&self, mut work: impl FnMut(&mut dyn Transaction) -> Result<Writes, StoreError>) -> u32 {
        let mut conflicts = 0;
        let deadline = Instant::now() + PATIENCE;
        loop {
            let mut transaction = self.begin(conflicts);
            match work(&mut *transaction).and_then(|writes| transaction.commit(writes)) {
                Ok(()) => return conflicts,
                Err(error) if Instant::now() > deadline => {
                    panic!("gave up after {conflicts} conflicts: {error}")
                }
                Err(StoreError::Conflict) => conflicts += 1,
                Err(StoreError::Busy(_)) => std::thread::sleep(Duration::from_millis(5)),
                Err(error) => panic!("{error}"),
            }
        }
    }

    pub fn write(&self, writes: Writes) {
        self.transact(|_| Ok(writes.clone()));
    }

    pub fn increment(&self, key: &[u8]) {
        self.transact(|tx| Ok(put(key, (number(&tx.get_many(&[key])?[0]) + 1).to_string())));
    }

    pub fn number(&self, key: &[u8]) -> i64 {
        number(&self.get(key).unwrap())
    }

    pub fn everything(&self) -> Vec<Entry> {
        self.scan(&Range::new([], [0xFF; 2401]).first(u32::MAX)).unwrap()
    }
}

/// How long anything may take before a test calls it stuck.
pub const PATIENCE: Duration = Duration::from_secs(60);

pub fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !condition() {
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

pub fn entry(key: impl AsRef<[u8]>, value: impl AsRef<[u8]>) -> Entry {
    Entry { key: key.as_ref().into(), value: value.as_ref().into() }
}

pub fn puts(entries: impl IntoIterator<Item = Entry>) -> Writes {
    Writes { puts: entries.into_iter().collect(), ..Writes::default() }
}

pub fn put(key: impl AsRef<[u8]>, value: impl AsRef<[u8]>) -> Writes {
    puts([entry(key, value)])
}

pub fn number(value: &Value) -> i64 {
    value.as_ref().map_or(0, |digits| str::from_utf8(digits).unwrap().parse().unwrap())
}
