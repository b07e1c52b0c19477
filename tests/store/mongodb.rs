//! What is particular to the store on MongoDB. `tests/interop/stores` kills things.

use handler::store::StoreError;
use tailrace_schema::FORMAT_VERSION;

use crate::durable::assert_refused;
use crate::site::{Site, entry, eventually, put};

fn set_version(site: &Site, version: i64) {
    let update = serde_json::json!({ "q": {}, "u": { "$set": { "version": version } } });
    site.sql(&format!(r#"{{"update": "tailrace_head", "updates": [{update}]}}"#));
}

pub fn a_newer_database_is_refused_by_a_running_node_and_a_new_one(site: &Site) {
    let client = site.client();
    client.write(put("k", "v"));
    set_version(site, FORMAT_VERSION + 1);
    let is_refusal = |error| matches!(error, StoreError::Failed(why) if why.contains("newer Tailrace"));
    eventually("reads to be refused", || client.get(b"k").is_err_and(is_refusal));
    assert!(client.begin(0).commit(put("k", "w")).is_err_and(is_refusal));
    drop(client);
    site.shut_down();
    assert_refused(site, "newer Tailrace");
}

pub fn an_older_database_is_upgraded(site: &Site) {
    site.client().write(put("k", "v"));
    site.shut_down();
    set_version(site, FORMAT_VERSION - 1);
    site.client().write(put("l", "w"));
    assert_eq!(site.client().everything(), [entry("k", "v"), entry("l", "w")]);
    assert!(site.sql(r#"{"find": "tailrace_head"}"#).contains(&format!(r#""version": {FORMAT_VERSION}"#)));
}

pub fn a_foreign_database_is_refused_and_left_untouched(site: &Site) {
    site.sql(r#"{"insert": "invoices", "documents": [{"total": 7}]}"#);
    assert_refused(site, "not a Tailrace database");
}
