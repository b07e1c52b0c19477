//! The instance's one connection: the format check, the write lock, and what SQLite's errors mean.
//!
//! On libSQL each statement is a round trip and a pragma may fail, so pragmas are few and only tune.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::{Duration, Instant};

use spin_sdk::sqlite::{self, Connection, Value};
use tailrace_schema::{FORMAT_VERSION, is_older, sqlite_upgrades};
use tailrace_spin_provider::{Error, check_format};

/// The names of everything in the database but the platform's own.
const OBJECTS: &str = r"SELECT name FROM sqlite_master
    WHERE tbl_name NOT LIKE 'sqlite\_%' ESCAPE '\' AND tbl_name NOT LIKE 'libsql\_%' ESCAPE '\'
    AND tbl_name NOT LIKE '\_litestream\_%' ESCAPE '\'";

/// How long a statement is tried while the database is locked.
const PATIENCE: Duration = Duration::from_secs(5);
const RETRY_PAUSE: Duration = Duration::from_millis(2);

const FOR_COMMITS: [&str; 2] = ["PRAGMA synchronous = FULL", "PRAGMA busy_timeout = 5000"];
/// Counts need no sync. They are written after the answer, so nothing holds their number down, and they
/// must not queue behind commits: a short timeout keeps SQLite's pauses between tries short.
const FOR_COUNTS: [&str; 2] = ["PRAGMA synchronous = NORMAL", "PRAGMA busy_timeout = 10"];

/// Fewer free pages than this are left for the next writes.
const SPARE_PAGES: i64 = 256;
/// More than one commit of the sweep frees.
const SHRINK: &str = "PRAGMA incremental_vacuum(16384)";

pub type Row = Vec<Value>;

thread_local! {
    static SHARED: RefCell<Option<Rc<Database>>> = const { RefCell::new(None) };
}

pub struct Database {
    connection: RefCell<Connection>,
    in_transaction: Cell<bool>,
    /// Why a statement ended the transaction, if waiting would not help. The connection is then given up.
    failure: RefCell<Option<String>>,
    /// Whether the database is a local file in WAL mode, once that has been tried.
    in_wal_mode: Cell<Option<bool>>,
    /// Whether `FOR_COUNTS` is in force.
    relaxed: Cell<bool>,
}

impl Database {
    /// The connection, opened and checked at its first use.
    pub fn shared() -> Result<Rc<Self>, Error> {
        if let Some(database) = SHARED.with_borrow(Clone::clone) {
            return Ok(database);
        }
        let database = Self::open()?;
        let version = match database.version() {
            Err(Error::Failed(_)) => database.initialise_if_empty()?,
            version => version?,
        };
        check_format(if version.is_some_and(is_older) { database.upgrade()? } else { version })?;
        SHARED.set(Some(database.clone()));
        Ok(database)
    }

    /// Another connection, whose format has not been checked.
    pub fn open() -> Result<Rc<Self>, Error> {
        Ok(Rc::new(Self {
            connection: RefCell::new(Connection::open_default().map_err(classify)?),
            in_transaction: Cell::new(false),
            failure: RefCell::new(None),
            in_wal_mode: Cell::new(None),
            relaxed: Cell::new(false),
        }))
    }

    pub fn is_open() -> bool {
        SHARED.with_borrow(Option::is_some)
    }

    /// Runs a query for keys and values, whose rows come in any order. An instance's first checks the format too.
    pub fn query(statement: &str, parameters: &[Value]) -> Result<Vec<Row>, Error> {
        if !Self::is_open() {
            let database = Self::open()?;
            let both =
                format!("SELECT version, NULL FROM tailrace_format UNION ALL SELECT * FROM ({statement})");
            let is_current = |row: &Row| matches!(row[..], [Value::Integer(FORMAT_VERSION), Value::Null]);
            // Anything else is for `shared` to explain or to cure.
            if let Ok(mut rows) = database.execute(&both, parameters)
                && let Some(place) = rows.iter().position(is_current)
            {
                rows.swap_remove(place);
                SHARED.set(Some(database));
                return Ok(rows);
            }
        }
        Self::shared()?.run(statement, parameters)
    }

    fn version(&self) -> Result<Option<i64>, Error> {
        let rows = self.run("SELECT version FROM tailrace_format", &[])?;
        Ok(match rows.first().map(Vec::as_slice) {
            Some([Value::Integer(version)]) => Some(*version),
            _ => None,
        })
    }

    /// Returns the version that the database records afterwards. Many instances may get here at once.
    fn initialise_if_empty(&self) -> Result<Option<i64>, Error> {
        if self.run(OBJECTS, &[])?.is_empty() {
            // Only a file with nothing in it takes this, which lets it shrink.
            _ = self.execute("PRAGMA auto_vacuum = INCREMENTAL", &[]);
            self.begin()?;
            if self.run(OBJECTS, &[])?.is_empty() {
                for statement in statements(tailrace_schema::SQLITE) {
                    self.run(&statement, &[])?;
                }
            }
            self.commit()?;
        }
        let is_format = |row: &Row| matches!(&row[..], [Value::Text(name)] if name == "tailrace_format");
        if self.run(OBJECTS, &[])?.iter().any(is_format) { self.version() } else { Ok(None) }
    }

    /// Returns the version that the database records afterwards. Many instances may get here at once.
    fn upgrade(&self) -> Result<Option<i64>, Error> {
        self.begin()?;
        let scripts = self.version()?.map_or(&[][..], sqlite_upgrades);
        for statement in scripts.iter().copied().flat_map(statements) {
            self.run(&statement, &[])?;
        }
        self.commit()?;
        self.version()
    }

    /// Gives free pages back to the file system, if there are many and the database lets us.
    pub fn shrink(&self) {
        if self.enter_wal_mode()
            && let Ok(rows) = self.execute("PRAGMA freelist_count", &[])
            && let Some([Value::Integer(SPARE_PAGES..)]) = rows.first().map(Vec::as_slice)
        {
            _ = self.execute(SHRINK, &[]);
        }
    }

    /// Runs one statement. If it fails, nothing of it or of the open transaction is written.
    pub fn run(&self, statement: &str, parameters: &[Value]) -> Result<Vec<Row>, Error> {
        let deadline = Instant::now() + PATIENCE;
        loop {
            match self.execute(statement, parameters) {
                Ok(rows) => return Ok(rows),
                Err(Error::Busy(reason)) if !self.in_transaction() && Instant::now() < deadline => {
                    if is_abandoned(&reason) {
                        self.connection.replace(Connection::open_default().map_err(classify)?);
                    }
                    std::thread::sleep(RETRY_PAUSE);
                }
                Err(error) => {
                    if let Error::Failed(reason) = &error
                        && self.in_transaction()
                    {
                        self.failure.replace(Some(reason.clone()));
                    }
                    self.roll_back();
                    // A remote connection may be broken, so the next call opens another.
                    SHARED.take();
                    return Err(error);
                }
            }
        }
    }

    /// Tries a statement once, and leaves the connection as it is if that fails.
    pub fn execute(&self, statement: &str, parameters: &[Value]) -> Result<Vec<Row>, Error> {
        let result = self.connection.borrow().execute(statement, parameters).map_err(classify)?;
        Ok(result.rows.into_iter().map(|row| row.values).collect())
    }

    pub fn in_transaction(&self) -> bool {
        self.in_transaction.get()
    }

    /// The error for a transaction that a statement has ended. It is busy only if that statement was.
    pub fn rollback_error(&self) -> Error {
        let failure = self.failure.borrow().clone();
        failure.map_or_else(|| Error::Busy("the transaction was rolled back".into()), Error::Failed)
    }

    /// Takes the write lock, for a transaction that is synced when it commits.
    pub fn begin(&self) -> Result<(), Error> {
        // A new connection has `FOR_COMMITS` in force, as the defaults of SQLite and of Spin.
        if self.enter_wal_mode() && self.relaxed.get() {
            for pragma in FOR_COMMITS {
                self.run(pragma, &[])?;
            }
            self.relaxed.set(false);
        }
        self.run("BEGIN IMMEDIATE", &[])?;
        self.in_transaction.set(true);
        Ok(())
    }

    pub fn commit(&self) -> Result<(), Error> {
        match self.execute("COMMIT", &[]) {
            Ok(_) => {
                self.in_transaction.set(false);
                Ok(())
            }
            // Only a transaction that was still open, or that the server has given up, is known to have written nothing.
            Err(Error::Busy(reason)) if !is_abandoned(&reason) && !self.roll_back() => {
                Err(Error::Failed(reason))
            }
            Err(error) => {
                self.roll_back();
                SHARED.take();
                Err(error)
            }
        }
    }

    /// Ends the open transaction, if any, and returns whether the database confirmed that.
    pub fn roll_back(&self) -> bool {
        if !self.in_transaction.replace(false) {
            return false;
        }
        // Closing the connection rolls back as well.
        self.execute("ROLLBACK", &[]).inspect_err(|_| drop(SHARED.take())).is_ok()
    }

    pub fn prepare_for_counts(&self) {
        // Without a WAL, skipping a sync could corrupt the file.
        if !self.relaxed.get() && self.enter_wal_mode() {
            self.relaxed.set(FOR_COUNTS.iter().take_while(|sql| self.execute(sql, &[]).is_ok()).count() > 0);
        }
    }

    /// Comes before any write. The mode stays in the file, so it changes only in a new or a restored one.
    pub fn enter_wal_mode(&self) -> bool {
        let entered = self.in_wal_mode.get().unwrap_or_else(|| {
            // `checkpoint` says why. Only a remote database refuses this, and it minds its own log.
            self.execute("PRAGMA wal_autocheckpoint = 0", &[]).is_ok() && {
                let rows = self.execute("PRAGMA journal_mode = WAL", &[]).unwrap_or_default();
                matches!(rows.first().map(Vec::as_slice), Some([Value::Text(mode)]) if mode == "wal")
            }
        });
        self.in_wal_mode.set(Some(entered));
        entered
    }
}

/// Spin runs one statement in a call.
fn statements(script: &str) -> Vec<String> {
    let code: Vec<&str> = script.lines().filter(|line| !line.trim_start().starts_with("--")).collect();
    code.join("\n").split(';').map(str::trim).filter(|text| !text.is_empty()).map(str::to_owned).collect()
}

/// Whether a libSQL server says, by code or by message, that it had rolled back before the statement came.
fn is_abandoned(text: &str) -> bool {
    const SIGNS: [&str; 4] =
        ["TRANSACTION_TIMEOUT", "Transaction timed out", "STREAM_EXPIRED", "stream has expired"];
    SIGNS.iter().any(|sign| text.contains(sign))
}

/// Spin passes on only the text of SQLite's errors.
fn classify(error: sqlite::Error) -> Error {
    const LOCKED: [&str; 4] = ["database is locked", "SQLITE_BUSY", "locking protocol", "TRANSACTION_BUSY"];
    match error {
        sqlite::Error::Io(text) if is_abandoned(&text) => Error::Busy(text),
        sqlite::Error::Io(text) if LOCKED.iter().any(|sign| text.contains(sign)) => Error::Busy(text),
        sqlite::Error::Io(text) => Error::Failed(text),
        sqlite::Error::DatabaseFull => Error::Failed("the database is full".into()),
        sqlite::Error::InvalidConnection => Error::Failed("the database cannot be reached".into()),
        sqlite::Error::NoSuchDatabase | sqlite::Error::AccessDenied => {
            Error::Failed("the manifest does not grant the SQLite database `default`".into())
        }
    }
}
