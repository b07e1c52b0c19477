//! The tests' MongoDB and Cassandra servers, for Rust. `mongodb.py` and `cassandra.py` run them.

use tailrace_test_postgres::Keeper;

pub struct Database(Keeper);

impl Database {
    /// `name` is "mongodb" or "cassandra". `None` if that is not installed.
    pub fn start(name: &str) -> Option<Self> {
        Keeper::start(&["harness.databases", name]).map(|(keeper, ..)| Self(keeper))
    }

    /// Returns the URL of an empty database or keyspace.
    pub fn new_database(&self) -> String {
        self.0.call(&["new_database"])
    }

    /// Runs a command in JSON on MongoDB, or a statement in CQL on Cassandra, and returns its answer as JSON.
    pub fn ask(&self, url: &str, command: &str) -> String {
        self.0.call(&["ask", url, command])
    }

    /// Something that changes if the database is written to.
    pub fn fingerprint(&self, url: &str) -> String {
        self.0.call(&["fingerprint", url])
    }
}
