//! Each frozen database answers on every store as it did, and format 1 though its upgrade is killed again and again.
//!
//! The handler runs natively here, since the answers depend on a clock that only a test can set.

use std::cell::Cell;

use handler::store::{Entry, Scan, Store, StoreError, Transaction, Value, Writes};
use handler::testing::{SetClock, call};
use handler::{Env, Settings};
use serde_json::{Value as Json, json};
use tailrace_tests::contains;

use crate::site::{Client, Site, entry, puts};
use crate::upgrade::make_older;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/component/formats");

/// Gives the site the frozen entries, under the schema of their release.
fn load(site: &Site) {
    let frozen = tempfile::NamedTempFile::new().unwrap();
    std::fs::copy(format!("{FOLDER}/1.db"), &frozen).unwrap();
    let row = match tailrace::store::is_postgres(&site.location) {
        true => r"('\x%s', '\x%s')",
        false => "(x'%s', x'%s')",
    };
    let rows = "SELECT group_concat(format(?, hex(key), hex(value))) FROM tailrace_entries";
    let frozen = rusqlite::Connection::open(&frozen).unwrap();
    let rows: String = frozen.query_row(rows, [row], |row| row.get(0)).unwrap();
    make_older(site);
    site.sql(&format!("DELETE FROM tailrace_entries; INSERT INTO tailrace_entries VALUES {rows}"));
}

/// A store that loses all counts, as the frozen answers show none that are new. Its process may die once its first
/// write is durable, before the handler hears of that.
struct Mortal {
    client: Client,
    will_die: bool,
    is_dead: Cell<bool>,
}

impl Mortal {
    fn alive(&self) -> Result<&Client, StoreError> {
        if self.is_dead.get() { Err(StoreError::Failed("killed".into())) } else { Ok(&self.client) }
    }
}

impl Store for Mortal {
    fn get_many(&self, keys: &[&[u8]]) -> Result<Vec<Value>, StoreError> {
        self.alive()?.get_many(keys)
    }

    fn scan(&self, scan: &Scan) -> Result<Vec<Entry>, StoreError> {
        self.alive()?.scan(scan)
    }

    fn watch(&self, key: &[u8], seen: Option<&[u8]>, timeout_ms: u32) -> Result<Value, StoreError> {
        self.alive()?.watch(key, seen, timeout_ms)
    }

    fn begin(&self, conflicts: u32) -> Box<dyn Transaction + '_> {
        Box::new(Last(self, self.client.begin(conflicts)))
    }

    fn count(&self, _lost: &[(Vec<u8>, i64)]) {}

    fn draining(&self) -> bool {
        false
    }
}

struct Last<'a>(&'a Mortal, Box<dyn Transaction + 'a>);

impl Transaction for Last<'_> {
    fn get_many(&mut self, keys: &[&[u8]]) -> Result<Vec<Value>, StoreError> {
        self.0.alive()?;
        self.1.get_many(keys)
    }

    fn commit(self: Box<Self>, writes: Writes) -> Result<(), StoreError> {
        let Self(store, transaction) = *self;
        let is_fatal =
            !(writes.puts.is_empty() && writes.deletes.is_empty() && writes.range_deletes.is_empty());
        store.alive()?;
        transaction.commit(writes)?;
        store.is_dead.set(is_fatal && store.will_die);
        store.alive().map(drop)
    }
}

/// Makes a call of the form `{at_ms, method, path, headers, body}`, and returns `{status, body}`.
fn play(store: &dyn Store, line: &Json) -> Json {
    let (clock, text) = (SetClock::default(), |name: &str| line[name].as_str().unwrap());
    clock.set(line["at_ms"].as_u64().unwrap());
    let root_token = is_secured(line).then(|| "frozen-root-token".into());
    let lambda_endpoint = Some("http://127.0.0.1:9".into());
    let settings = Settings {
        root_token,
        lambda_endpoint,
        stream_shards: 2,
        sweep_on_request: false,
        ..Settings::default()
    };
    let mut request = http::Request::builder().method(text("method")).uri(text("path"));
    for (name, value) in line["headers"].as_object().unwrap() {
        request = request.header(name, value.as_str().unwrap());
    }
    let body = if line["body"].is_null() { String::new() } else { line["body"].to_string() };
    let answer = call(&Env::new(store, &clock, &settings), request.body(body).unwrap());
    let body: Json = serde_json::from_slice(answer.body()).unwrap_or_default();
    json!({ "status": answer.status().as_u16(), "body": body })
}

fn is_secured(line: &Json) -> bool {
    line["headers"].get("authorization").is_some()
}

/// Sweeps, with a kill and a new start after each commit, until nothing is left to do. Returns the kills.
fn sweep_through_kills(site: &Site, line: &Json) -> usize {
    let is_killed = |_: &usize| {
        site.shut_down();
        let store = Mortal { client: site.client(), will_die: true, is_dead: Cell::new(false) };
        play(&store, line);
        store.is_dead.get()
    };
    (0..1000).take_while(is_killed).count()
}

pub fn format_1_opens_whole_through_kills(site: &Site) {
    // Calls with a root token were recorded on one copy of the database, and those without on another.
    for (site, with_token) in [(site, false), (&site.another(), true)] {
        load(site);
        let (mut calls, mut kills) = (0, 0);
        for line in std::fs::read_to_string(format!("{FOLDER}/1.jsonl")).unwrap().lines() {
            let [line, frozen]: [Json; 2] = serde_json::from_str(line).unwrap();
            if is_secured(&line) != with_token {
                continue;
            }
            if line["path"] == "/_tailrace/sweep" {
                kills += sweep_through_kills(site, &line);
            }
            let actual = play(&*site.client(), &line);
            assert!(contains(&actual, &frozen), "{line}\ngave {actual}\nnot {frozen}");
            calls += 1;
        }
        assert!(calls > 20 && (1..1000).contains(&kills), "{calls} calls, {kills} kills");
        assert_eq!(site.version(), 2);
    }
}

pub fn format_2_opens_whole(site: &Site) {
    let flags = rusqlite::OpenFlags::SQLITE_OPEN_READ_ONLY | rusqlite::OpenFlags::SQLITE_OPEN_URI;
    let file =
        rusqlite::Connection::open_with_flags(format!("file:{FOLDER}/2.db?immutable=1"), flags).unwrap();
    let mut query = file.prepare("SELECT key, value FROM tailrace_entries").unwrap();
    let rows: Vec<(Vec<u8>, Vec<u8>)> =
        query.query_map([], |row| row.try_into()).unwrap().map(Result::unwrap).collect();
    let lines = std::fs::read_to_string(format!("{FOLDER}/2.jsonl")).unwrap();
    for (site, with_token) in [(site, false), (&site.another(), true)] {
        let store = Mortal { client: site.client(), will_die: false, is_dead: Cell::new(false) };
        store.client.write(puts(rows.iter().map(|(key, value)| entry(key, value))));
        let calls = lines.lines().map(|line| serde_json::from_str::<[Json; 2]>(line).unwrap());
        let calls: Vec<_> = calls.filter(|[line, _]| is_secured(line) == with_token).collect();
        assert!(calls.len() > 20);
        for [line, frozen] in calls {
            let actual = play(&store, &line);
            assert!(contains(&actual, &frozen), "{line}\ngave {actual}\nnot {frozen}");
        }
    }
}
