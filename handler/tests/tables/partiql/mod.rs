//! PartiQL, on a table with a sort key, a global index and a local one.

mod fuzz;
mod grammar;
mod lists;
mod reads;
mod writes;

use serde_json::{Value, json};

use crate::client::*;

/// Holds the items 1 to 4 of the partitions `a`, `b` and `c`.
fn server() -> Server {
    let indexes = json!({
        "AttributeDefinitions": attributes("pk:S sk:N g:S r:S"),
        "GlobalSecondaryIndexes": [index("by-g", "g r", "n")],
        "LocalSecondaryIndexes": [index("by_r", "pk r", "KEYS_ONLY")],
    });
    let server = Server::with_table("pk:S sk:N", indexes);
    for pk in ["a", "b", "c"] {
        (1..=4).for_each(|sk| server.put(item(pk, sk)));
    }
    server
}

fn item(pk: &str, sk: usize) -> Value {
    json!({"pk": pk, "sk": sk, "g": (["even", "odd"][sk % 2]), "r": format!("r{}{pk}", 5 - sk), "n": sk * 10, "v": "x"})
}

fn statement(text: &str) -> Value {
    json!({ "Statement": text })
}

/// The keys of items, as `a1 b2`.
fn keys(items: &[Value]) -> String {
    let key = |item: &Value| format!("{}{}", item["pk"].as_str().unwrap(), item["sk"]);
    items.iter().map(key).collect::<Vec<_>>().join(" ")
}

impl Server {
    /// The items of each page.
    #[track_caller]
    fn pages(&self, mut body: Value) -> Vec<Vec<Value>> {
        let mut pages = Vec::new();
        loop {
            let mut page = self.ok("ExecuteStatement", body.clone());
            pages.push(page["Items"].as_array().unwrap().clone());
            match page["NextToken"].take() {
                Value::Null => return pages,
                token => body["NextToken"] = token,
            }
        }
    }

    #[track_caller]
    fn run(&self, text: &str) -> Vec<Value> {
        self.pages(statement(text)).concat()
    }
}
