//! Checks the names in a request for a token. To pass over a misspelt one could grant more than was meant.

use std::collections::BTreeMap;

use serde_json::value::RawValue;
use tailrace_front::near_miss;

use crate::api::s2::wire::json;

const REQUEST: [&str; 4] = ["id", "scope", "expires_at", "auto_prefix_streams"];
const SCOPE: [&str; 5] = ["basins", "streams", "access_tokens", "op_groups", "ops"];
const GROUPS: [&str; 3] = ["account", "basin", "stream"];
const MODES: [&str; 2] = ["read", "write"];
/// What a token's life is called elsewhere, besides words that start as `expires` does.
const LIFETIMES: [&str; 9] =
    ["exp", "ttl", "ttl_secs", "ttl_seconds", "lifetime", "duration", "max_age", "valid_until", "not_after"];

type Members<'a> = BTreeMap<String, &'a RawValue>;

/// Beside the scope, a member that is like no other may be a newer client's. Inside it, it may be a restriction.
pub fn check(request: &[u8]) -> Result<(), String> {
    // What is no object is left for the parser to refuse.
    let Ok(request) = json::object::<Members>(request) else { return Ok(()) };
    for name in unknown(&request, &REQUEST) {
        let advice = if let Some(meant) = near_miss(name, REQUEST).filter(|meant| *meant != "expires_at") {
            format!("did you mean `{meant}`?")
        } else if is_lifetime(name) {
            "give `expires_at`, an RFC 3339 time".into()
        } else if name.to_ascii_lowercase().starts_with("auto")
            && name.to_ascii_lowercase().contains("prefix")
        {
            "did you mean `auto_prefix_streams`?".into()
        } else if let Some(meant) = near_miss(name, SCOPE) {
            format!("`{meant}` belongs inside `scope`")
        } else {
            continue;
        };
        return Err(format!("unknown member `{name:.64}`; {advice}"));
    }
    let groups = strict(&strict(&request, "scope", &SCOPE)?, "op_groups", &GROUPS)?;
    GROUPS.iter().try_for_each(|group| strict(&groups, group, &MODES).map(drop))
}

fn is_lifetime(name: &str) -> bool {
    name.get(..5).is_some_and(|start| start.eq_ignore_ascii_case("expir"))
        || near_miss(name, LIFETIMES.into_iter().chain(["expires_at"])).is_some()
}

/// A member that is null says nothing, whatever its name.
fn unknown<'m>(members: &'m Members, known: &'m [&str]) -> impl Iterator<Item = &'m str> {
    let given = members.iter().filter(|(_, value)| value.get() != "null").map(|(name, _)| name.as_str());
    given.filter(|name| !known.contains(name))
}

/// The members of an inner object, which must all be known.
fn strict<'a>(outer: &Members<'a>, place: &str, known: &[&str]) -> Result<Members<'a>, String> {
    let text = outer.get(place).map_or("null", |value| value.get());
    let members: Option<Members> =
        serde_json::from_str(text).map_err(|_| format!("`{place}` must be an object"))?;
    let members = members.unwrap_or_default();
    if let Some(name) = unknown(&members, known).next() {
        let advice = match (near_miss(name, known.iter().copied()), near_miss(name, REQUEST)) {
            (Some(meant), _) => format!("did you mean `{meant}`?"),
            (None, Some(meant)) if meant != "scope" => format!("`{meant}` belongs beside `scope`"),
            _ => format!("it takes `{}`", known.join("`, `")),
        };
        return Err(format!("unknown member `{name:.64}` in `{place}`; {advice}"));
    }
    Ok(members)
}
