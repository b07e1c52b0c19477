//! What is particular to the store on Cassandra. `tests/interop/stores` kills and pauses things.

use std::thread::{scope, sleep};
use std::time::Duration;

use handler::store::{Range, Store, Writes};
use tailrace::store::{ReadOnly, Store as _};
use tailrace_schema::FORMAT_VERSION;

use crate::durable::assert_refused;
use crate::host::{HostStore, TOKIO};
use crate::site::{Site, entry, eventually, put, puts};

pub fn a_newer_keyspace_is_refused_and_left_untouched(site: &Site) {
    site.client().write(put("k", "v"));
    site.shut_down();
    site.sql(&format!("UPDATE tailrace_head SET version = {} WHERE id = 0 IF EXISTS", FORMAT_VERSION + 1));
    assert_refused(site, "newer Tailrace");
}

pub fn a_foreign_keyspace_is_refused_and_left_untouched(site: &Site) {
    site.sql("CREATE TABLE invoices (total int PRIMARY KEY)");
    assert_refused(site, "not a Tailrace database");
}

pub fn a_second_node_waits_until_the_first_has_closed(site: &Site) {
    site.client().write(put("k", "first"));
    scope(|threads| {
        let second = threads.spawn(|| HostStore::open(&site.location).unwrap().get(b"k").unwrap());
        sleep(Duration::from_secs(2));
        site.client().write(put("k", "last"));
        assert!(!second.is_finished());
        site.shut_down();
        assert_eq!(second.join().unwrap(), Some("last".into()));
    });
}

pub fn a_reader_without_the_lease_sees_each_commit(site: &Site) {
    let client = site.client();
    let reader = TOKIO.block_on(ReadOnly::open(&site.location)).unwrap();
    // Twice the length of the journal.
    for n in 0..130u8 {
        client.write(puts([entry([n], ""), entry("latest", [n])]));
        let values = TOKIO.block_on(reader.get(vec![vec![n / 2], "latest".into()])).unwrap();
        assert_eq!(values, [Some(vec![]), Some(vec![n])]);
    }
    assert_eq!(TOKIO.block_on(reader.count_entries()).unwrap(), 131);
}

pub fn what_is_trimmed_leaves_the_keyspace(site: &Site) {
    let blocks = || {
        serde_json::from_str::<Vec<[String; 1]>>(&site.sql("SELECT term FROM tailrace_blocks")).unwrap().len()
    };
    let client = site.client();
    client
        .write(puts((0..400u16).map(|n| entry(n.to_be_bytes(), vec![1; 1000 + 4000 * usize::from(n % 2)]))));
    eventually("the journal to be applied", || blocks() > 200);
    let range_deletes = vec![Range::new([0], 398u16.to_be_bytes())];
    client.write(Writes { range_deletes, ..Writes::default() });
    eventually("only a page and a value to be left", || blocks() == 2);
    drop(client);
    site.shut_down();
    assert_eq!(site.client().everything().len(), 2);
}
