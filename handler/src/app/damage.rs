//! Logs and counts the damage that a request has met. The layers below know only keys; this finds the names.

use std::collections::BTreeMap;

use super::owners;
use crate::api::dynamodb::tables::audit as tables;
use crate::base::keyspace::Space;
use crate::base::store::Damage;
use crate::base::{Env, limits, usage};
use crate::log;

/// The server's total of the times that damage was met.
pub const COUNTER: &str = "damage";

pub fn report(env: &Env) {
    for line in take(env) {
        eprintln!("data is damaged: {line}");
        env.usage.borrow_mut().add_total(usage::SERVER, COUNTER, 1);
    }
}

/// A line for each damaged thing that has been met since the last call.
fn take(env: &Env) -> Vec<String> {
    let mut met = env.damage.take();
    if met.is_empty() {
        return Vec::new();
    }
    met.sort_unstable();
    met.dedup();
    let ids = met.iter().filter_map(|damage| owners::id_in(&damage.key)).collect();
    let names = owners::names(env, &ids, limits::DAMAGE_NAMING_MS).unwrap_or_default();
    met.iter().map(|damage| describe(damage, &names)).collect()
}

fn describe(Damage { key, records }: &Damage, names: &BTreeMap<u64, String>) -> String {
    let Some(id) = owners::id_in(key) else { return owners::entry_name(key) };
    let part = match (records, Space::of(key)) {
        (Some((first, last)), _) => format!("records {first} to {last}"),
        (_, Some(Space::Head)) => "its head, which holds its tail and its newest records".into(),
        (_, Some(Space::Chunk | Space::TimeIndex)) => {
            format!("an entry for the records up to {}", log::last_seq_num(key).unwrap_or(0))
        }
        _ if key.starts_with(&tables::all_tags()) => "its tags".into(),
        _ => format!("the item at {}", tables::place_name(key)),
    };
    match names.get(&id) {
        Some(name) => format!("{name}: {part}"),
        None => format!("the stream or table with the id {id} (`tailrace verify` names it): {part}"),
    }
}

#[cfg(test)]
mod tests {
    use crate::app::testing::Native;
    use crate::log::{self, LogId};

    #[test]
    fn a_line_names_the_stream_and_the_records() {
        let server = Native::default();
        for path in ["/v1/basins/my-basin", "/v1/streams/a%0Ab"] {
            let request = http::Request::put(path).header("s2-basin", "my-basin").body("").unwrap();
            assert_eq!(server.call(request).status(), 201);
        }
        let env = server.env();
        (0..2).for_each(|_| drop(env.lost(&log::head_key(LogId(2)), 7..10)));
        assert_eq!(super::take(&env), [r"stream `a\nb` in basin `my-basin`: records 7 to 9"]);
    }
}
