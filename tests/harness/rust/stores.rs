//! The store of a server under test: a SQLite file, unless `TEST_STORE` is `mongodb` or `cassandra`.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use tailrace::store::Store;
use tailrace::store::sqlite::SqliteStore;
use tailrace_test_databases::Database;
use tokio::runtime::Runtime;

static DATABASE: LazyLock<Option<Database>> = LazyLock::new(|| {
    std::env::var("TEST_STORE").ok().map(|name| Database::start(&name).expect("TEST_STORE is installed"))
});
/// A test's own runtime has one thread, which is waiting for the store to open.
static TOKIO: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

/// The URL of an empty database, if the tests are to use one.
pub fn new_url() -> Option<String> {
    DATABASE.as_ref().map(Database::new_database)
}

pub fn open(url: Option<&str>, file: &Path) -> Arc<dyn Store> {
    let Some(url) = url else { return Arc::new(SqliteStore::open(file).unwrap()) };
    std::thread::scope(|threads| threads.spawn(|| TOKIO.block_on(tailrace::store::open(url))).join().unwrap())
        .unwrap()
}
