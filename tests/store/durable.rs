//! The part of the contract that the store in memory has no need of.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{scope, sleep};
use std::time::Duration;

use handler::store::{Range, StoreError};

use crate::site::{Site, entry, eventually, number, put};

pub fn commits_and_counts_outlive_the_store(site: &Site) {
    let client = site.client();
    client.write(put("k", "kept"));
    client.count(&[("n".into(), 3)]);
    drop(client);
    site.shut_down();
    assert_eq!(site.client().everything(), [entry("k", "kept"), entry("n", "3")]);
}

pub fn a_slow_transaction_is_not_starved(site: &Site) {
    /// Tells the rivals to stop, even if the test has failed.
    struct Done<'a>(&'a AtomicBool);
    impl Drop for Done<'_> {
        fn drop(&mut self) {
            self.0.store(true, Ordering::Relaxed);
        }
    }
    const MARK: i64 = 1 << 40;
    let (slow, done) = (site.client(), AtomicBool::new(false));
    scope(|threads| {
        for rival in [site.client(), site.client(), site.client()] {
            let done = &done;
            threads.spawn(move || {
                while !done.load(Ordering::Relaxed) {
                    rival.increment(b"hot");
                    sleep(Duration::from_millis(2));
                }
            });
        }
        let _done = Done(&done);
        eventually("the rivals", || slow.number(b"hot") > 10);
        let conflicts = slow.transact(|tx| {
            let seen = number(&tx.get_many(&[b"hot"])?[0]);
            sleep(Duration::from_millis(80));
            Ok(put("hot", (seen + MARK).to_string()))
        });
        assert!(conflicts < 20, "{conflicts} conflicts");
    });
    assert!((MARK..2 * MARK).contains(&slow.number(b"hot")));
}

pub fn a_newer_database_is_refused_and_left_untouched(site: &Site) {
    assert_eq!(site.client().everything(), []);
    site.shut_down();
    site.sql("DROP VIEW tailrace_format; CREATE VIEW tailrace_format AS SELECT 3 AS version");
    assert_refused(site, "newer Tailrace");
}

pub fn a_foreign_database_is_refused_and_left_untouched(site: &Site) {
    site.sql("CREATE TABLE invoices (total integer); INSERT INTO invoices VALUES (7)");
    assert_refused(site, "not a Tailrace database");
}

pub fn assert_refused(site: &Site, words: &str) {
    let before = site.fingerprint();
    let errors = match site.try_client() {
        Err(error) => vec![Some(error)],
        // A component has no step at which it opens, so each call must refuse.
        Ok(client) => {
            client.count(&[("n".into(), 1)]);
            vec![
                client.get(b"k").err(),
                client.scan(&Range::new("a", "z").first(1)).err(),
                client.watch(b"k", None, 1).err(),
                client.begin(0).get_many(&[b"k"]).err(),
                client.begin(0).commit(put("k", "v")).err(),
            ]
        }
    };
    for error in errors {
        assert!(matches!(&error, Some(StoreError::Failed(reason)) if reason.contains(words)), "{error:?}");
    }
    assert!(site.fingerprint() == before, "the database has changed");
}
